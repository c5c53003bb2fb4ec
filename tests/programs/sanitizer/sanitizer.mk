ifeq ($(HAS_CUDA_TOOL)$(if $(RUNTIMES),1),11)
SANITIZER_DOUBLE_FLAGS := $(SANITIZER_FLAGS) $(INCLUDES)
$(call program,plugins/libsanitizer-double.so,sanitizer/sanitizer_double.c sanitizer/patch_on_host.cpp,PROGRAM_CC_ANY_LANGUAGE,$(SANITIZER_DOUBLE_FLAGS) -shared -fPIC)
$(call program,plugins/libearlier-cuda-tool.so,sanitizer/earlier_tool.c,PROGRAM_CC,-shared -fPIC)
$(call program,sanitizer-user,sanitizer/user.c,PROGRAM_CC,$(SANITIZER_DOUBLE_FLAGS) -L$$(@D)/plugins -l:libcuda.so.double -lsanitizer-double $$(PROGRAM_RUNPATH))
PROGRAM_CC_ANY_LANGUAGE := gcc $(PROGRAM_FLAGS)
$(PROGRAMS)/sanitizer-user: $(addprefix $(PROGRAMS)/plugins/,libcuda.so.double libsanitizer-double.so)
$(PROGRAMS)/plugins/libsanitizer-double.so: user/target/cuda/patch.cu include/abi/device_spool.h
$(BUILD)/tidy/tests/programs/sanitizer/%: TIDY_FLAGS += $(SANITIZER_FLAGS)

test-programs: $(PROGRAMS)/reverse.cubin
$(PROGRAMS)/reverse.cubin: tests/gpu/reverse.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_90 -lineinfo --cubin -o $@ $<
else
UNBUILT_UNITS += $(wildcard tests/programs/sanitizer/*.c*)
endif

test-programs: $(PROGRAMS)/list-touches
$(PROGRAMS)/list-touches: $(BUILD)/tests/programs/list_touches.o \
	$(filter $(BUILD)/user/session/% $(BUILD)/user/base/%,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
