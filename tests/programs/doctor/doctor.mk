$(call program,read-only-code-double,doctor/read_only_code_double.c,PROGRAM_CC)
$(call program,liblost-jumps-double.so,doctor/lost_jumps_double.c,PROGRAM_CC,-shared -fPIC)
