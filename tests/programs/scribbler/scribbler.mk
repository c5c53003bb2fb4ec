$(call x86_program,scribbler,scribbler/scribbler.c,PROGRAM_CC,$(INCLUDES))
$(PROGRAMS)/scribbler: $(wildcard include/abi/*.h)
