$(call program,long_run,long_run/long_run.c,PROGRAM_CC)
