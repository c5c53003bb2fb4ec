$(call program,interrupted_calls,interrupted_calls/interrupted_calls.c,PROGRAM_CC)
$(call program,plugins/libmmap-wrapper.so,interrupted_calls/mmap_wrapper.c,PROGRAM_CC,-shared -fPIC)
