$(call program,holding,holding/holding.c,PROGRAM_CC)
$(call program,holding-rebuilt,holding/holding.c,PROGRAM_CC,-DGREETING=2)
