$(call program,gated,gated/gated.c,PROGRAM_CC)
