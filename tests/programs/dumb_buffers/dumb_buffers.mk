$(call program,dumb-buffers,dumb_buffers/dumb_buffers.c,PROGRAM_CC)
