$(call program,copying-workers,copying_workers/copying_workers.c,PROGRAM_CC)
