$(call program,writers,watch/writers.c,PROGRAM_CC,$(MARKS_LIBRARY))
$(PROGRAMS)/writers: $(PROGRAMS)/plugins/$(SONAME) include/memtrace.h
$(call program,writers-cxx,watch/writers.cpp,PROGRAM_CXX)
