$(call program,few-writers,few_writers/few_writers.c,PROGRAM_CC)
