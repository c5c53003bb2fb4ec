$(call program,churn,churn/churn.c,PROGRAM_CC)
