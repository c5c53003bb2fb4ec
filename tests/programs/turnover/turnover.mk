$(call program,turnover,turnover/turnover.c,PROGRAM_CC)
$(call program,plugins/libturnover.so,turnover/library.c,PROGRAM_CC,-shared -fPIC)
