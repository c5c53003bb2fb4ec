$(call program,timed-calls,timed_calls/timed_calls.c,PROGRAM_CC)
