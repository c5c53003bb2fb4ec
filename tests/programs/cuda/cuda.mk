CUDA_HOME_OF_TESTS := $(RUNTIMES)/targets/x86_64-linux
CUDA_INCLUDES := -isystem $(CUDA_HOME_OF_TESTS)/include -DCUDA_ENABLE_DEPRECATED
CUDA_STATIC := -L$(CUDA_HOME_OF_TESTS)/lib -lcudart_static -l:libstdc++.so.6 -ldl -lrt

# $(call cuda_double,SUFFIX,FLAGS)
define cuda_double
$(call program,plugins/libcuda.so.double$(1),cuda/driver_double.c,PROGRAM_CC,$(CUDA_INCLUDES) $(2) -shared -fPIC)
$(call program,cuda-user$(1),cuda/driver_user.c,PROGRAM_CC,$(CUDA_INCLUDES) $(2) -L$$(@D)/plugins -l:libcuda.so.double$(1) $$(PROGRAM_RUNPATH))
$(call program,cuda-streams$(1),cuda/stream_user.c,PROGRAM_CC,$(CUDA_INCLUDES) $(2) -L$$(@D)/plugins -l:libcuda.so.double$(1) $$(PROGRAM_RUNPATH))
$(eval $(PROGRAMS)/cuda-user$(1) $(PROGRAMS)/cuda-streams$(1): $(PROGRAMS)/plugins/libcuda.so.double$(1))
endef

ifdef RUNTIMES
$(strip $(call cuda_double,,) $(call cuda_double,-per-thread,-DCUDA_API_PER_THREAD_DEFAULT_STREAM))
$(call x86_program,cuda-real,cuda/real_driver_user.c,PROGRAM_CC,$(CUDA_INCLUDES) $(CUDA_STATIC))
$(BUILD)/tidy/tests/programs/cuda/%: TIDY_FLAGS += $(CUDA_INCLUDES)
else
UNBUILT_UNITS += $(wildcard tests/programs/cuda/*.c)
endif
