$(call program,captured,captured/captured.c,PROGRAM_CC)
