# $(call c10_double,SUFFIX,FLAGS)
define c10_double
$(call program,plugins/libc10.so.double$(1),pytorch/c10_double.cpp,PROGRAM_CXX,$(2) -shared -fPIC)
$(call program,caching-double$(1),pytorch/caching_double.cpp,PROGRAM_CXX,$(2) -L$$(@D)/plugins -l:libc10.so.double$(1) $$(PROGRAM_RUNPATH))
$(eval $(PROGRAMS)/caching-double$(1): $(PROGRAMS)/plugins/libc10.so.double$(1))
endef

$(strip $(call c10_double,,) $(call c10_double,-old,-DSIGNED_TOTALS))

TORCH_DOUBLE := -shared -fPIC -fvisibility=hidden
TORCH_DOUBLES := libc10.so.double libcudart.so.double libc10_cuda.so.allocators libtorch_cuda.so.double $(SONAME)
$(call program,plugins/libcudart.so.double,pytorch/cudart_double.cpp,PROGRAM_CXX,$(TORCH_DOUBLE))
$(call program,plugins/libc10_cuda.so.allocators,pytorch/c10_cuda_double.cpp,PROGRAM_CXX,$(TORCH_DOUBLE))
$(call program,plugins/libtorch_cuda.so.double,pytorch/torch_cuda_double.cpp,PROGRAM_CXX,$(TORCH_DOUBLE))
# From 2.11, the build for ROCm differs only in the library's name, and in the runtime that it calls.
$(call program,plugins/libc10_hip.so.double,pytorch/c10_cuda_double.cpp,PROGRAM_CXX,$(TORCH_DOUBLE) -Xlinker -soname=libc10_hip.so)
$(call program,torch-allocators,pytorch/allocators_user.cpp,PROGRAM_CXX,-Iinclude -L$$(@D)/plugins $$(PROGRAM_KEEP_LIBRARIES) $(TORCH_DOUBLES:%=-l:%) $$(PROGRAM_RUNPATH))
$(PROGRAMS)/torch-allocators: $(TORCH_DOUBLES:%=$(PROGRAMS)/plugins/%)
