$(call program,local-time,local_time/local_time.c,PROGRAM_CC,)
