HIP_FLAGS := -D__HIP_PLATFORM_AMD__ -Wno-deprecated-declarations
HIP_DOUBLES := -L$$(@D)/plugins -l:libamdhip64.so.double -l:libhsa-runtime64.so.double $$(PROGRAM_RUNPATH)

$(call program,plugins/libhsa-runtime64.so.double,hip/hsa_double.c,PROGRAM_CC,-shared -fPIC $(PROGRAM_BTI))
$(call program,plugins/libamdhip64.so.double,hip/hip_double.c,PROGRAM_CC,$(HIP_FLAGS) -shared -fPIC)
$(call program,hip-user,hip/hip_user.c,PROGRAM_CC,$(HIP_FLAGS) $(HIP_DOUBLES))
$(call program,hsa-user,hip/hsa_user.c,PROGRAM_CC,$(HIP_DOUBLES))
$(call x86_program,hip-real,hip/real_user.c,PROGRAM_CC,$(HIP_FLAGS) -lamdhip64 -lhsa-runtime64)
$(PROGRAMS)/hip-user $(PROGRAMS)/hsa-user: $(PROGRAMS)/plugins/libamdhip64.so.double \
	$(PROGRAMS)/plugins/libhsa-runtime64.so.double
$(PROGRAMS)/hip-user $(PROGRAMS)/plugins/libamdhip64.so.double: $(PROGRAM_SOURCE)/hip/newer.h
$(BUILD)/tidy/tests/programs/hip/%: TIDY_FLAGS += $(HIP_FLAGS)
