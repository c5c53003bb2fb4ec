$(call program,backtraces,backtraces/backtraces.cpp,PROGRAM_CXX)
$(call program,backtraces-framed,backtraces/backtraces.cpp,PROGRAM_CXX,-fno-omit-frame-pointer)
$(call program,backtraces-static,backtraces/backtraces.cpp,PROGRAM_CXX,-static)
