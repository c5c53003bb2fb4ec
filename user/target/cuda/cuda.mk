# The tool for `--trace access` on CUDA, which joins libmemtrace-launch.so where nvcc and the
# Sanitizer API's headers are found. `make SANITIZER_HOME=` leaves it out.
TEST_RUNTIMES := $(shell scripts/runtimes --path)
# The toolkit's usual place is not on the PATH that sudo gives to `make install`.
NVCC ?= $(firstword $(shell command -v nvcc) \
	$(wildcard /usr/local/cuda/bin/nvcc $(TEST_RUNTIMES)-nvcc/bin/nvcc) nvcc)
# The nvcc on the PATH may be a link or a script, so it is asked where it lives.
CUDA_TOOLKIT := $(realpath $(shell $(NVCC) --dryrun -E -x cu /dev/null 2>&1 | \
	sed -n 's|^.* _HERE_=\(.*\)|\1/..|p'))
SANITIZER_HOME ?= $(patsubst %/include/sanitizer.h,%,$(firstword $(wildcard \
	$(addsuffix /compute-sanitizer/include/sanitizer.h,$(CUDA_TOOLKIT) $(TEST_RUNTIMES)-sanitizer))))
CUDA_TOOL_SOURCES := $(wildcard user/target/cuda/*.c)

ifneq ($(and $(CUDA_TOOLKIT),$(SANITIZER_HOME)),)
HAS_CUDA_TOOL := 1
SANITIZER_FLAGS := -isystem $(SANITIZER_HOME)/include -DSANITIZER_HOME='"$(SANITIZER_HOME)"' \
	-isystem $(CUDA_TOOLKIT)/include -isystem $(CUDA_TOOLKIT)/targets/$(ARCH)-linux/include
LIBRARY_OBJECTS += $(CUDA_TOOL_SOURCES:%.c=$(BUILD)/%.o)
$(BUILD)/user/target/cuda/%.o: LIBRARY_FLAGS += $(SANITIZER_FLAGS) -Wa,-I$(BUILD)
$(BUILD)/tidy/user/target/cuda/%: TIDY_FLAGS += $(SANITIZER_FLAGS)
$(BUILD)/user/target/cuda/tool.o: $(BUILD)/cuda-patch.fatbin

$(BUILD)/cuda-patch.fatbin: user/target/cuda/patch.cu include/abi/device_spool.h
	@mkdir -p $(@D)
	$(NVCC) --fatbin --compile-as-tools-patch -arch=all-major -Wno-deprecated-gpu-targets -Iinclude \
		-I$(SANITIZER_HOME)/include -o $@ $<
else
HAS_CUDA_TOOL := 0
UNBUILT_UNITS += $(CUDA_TOOL_SOURCES)
endif

# It is written when the tool comes or goes, so that what depends on that is made again.
.PHONY: compare-cuda-tool
$(BUILD)/has-cuda-tool: compare-cuda-tool
	@mkdir -p $(@D) && grep -qs $(HAS_CUDA_TOOL) $@ || echo $(HAS_CUDA_TOOL) >$@

$(BUILD)/libmemtrace-launch.so $(BUILD)/user/collect/ledgers/spool.o: $(BUILD)/has-cuda-tool
$(BUILD)/user/collect/ledgers/spool.o: HOST_FLAGS += -DHAS_CUDA_TOOL=$(HAS_CUDA_TOOL)
$(BUILD)/tidy/user/collect/ledgers/spool.c.ok: TIDY_FLAGS += -DHAS_CUDA_TOOL=$(HAS_CUDA_TOOL)
