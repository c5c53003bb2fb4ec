# `make check-arm64`: the end-to-end tests that depend on the processor, cross-compiled and run in
# QEMU with each page size. `make check` runs a few of them.

ARM64_SMOKE_PROGRAMS := heap mappings stacks ending writers ascend-user waiter
ARM64_SUITES := check-arm64-4k check-arm64-16k
.PHONY: check-arm64 arm64-build arm64-smoke-build check-arm64-smoke $(ARM64_SUITES)

# $(call arm64_tests,PAGES,BUILD FOLDER,LIST). An emulated guest takes long over each file that it
# collects, so it gets only those of the list.
arm64_tests = MEMTRACE=$(abspath $(2))/memtrace MEMTRACE_BUILD=$(abspath $(2)) \
	scripts/vm --arch arm64 --pages $(1) --timeout 14400 --writable $(RESULTS) \
	env MEMTRACE_RUNTIMES=/run/vm/host$(TEST_RUNTIMES)-aarch64 $(PYTEST) --listed=$(3) \
	$(sort $(shell sed -n 's|^\([a-z_]\+\).*|tests/e2e/test_\1.py|p' $(3)))

check-arm64: unit-arm64 $(ARM64_SUITES)

$(ARM64_SUITES): check-arm64-%: arm64-build | $(RESULTS)
	$(call arm64_tests,$*,$(BUILD)/arm64,tests/vm/arm64-tests.txt)

arm64-build:
	scripts/runtimes --install-arm64
	+$(MAKE_ARM64) all test-programs

ifeq ($(wildcard $(ARM64_ROOT)),)
check-arm64-smoke: | $(RESULTS)
	echo "the compiler and libraries for arm64 are missing" >$(RESULTS)/$@.skipped
else
ARM64_SMOKE := $(BUILD)/arm64-smoke
# -Og compiles faster, but gives false warnings of uninitialized values.
MAKE_ARM64_SMOKE = $(MAKE_ARM64) BUILD=$(ARM64_SMOKE) CFLAGS='-Og -Wno-maybe-uninitialized'
arm64-smoke-build:
	+$(MAKE_ARM64_SMOKE) $(ARM64_SMOKE)/memtrace \
		$(ARM64_SMOKE_PROGRAMS:%=$(ARM64_SMOKE)/tests/programs/%)

check-arm64-smoke: arm64-smoke-build | $(RESULTS)
	+$(MAKE_ARM64_SMOKE) unit-arm64
	$(call arm64_tests,16k,$(ARM64_SMOKE),tests/vm/arm64-smoke.txt)
endif

# The guest would take long to compile these.
ifneq ($(CROSS),)
test-programs: $(patsubst $(PROGRAM_SOURCE)/%,$(PROGRAMS)/%.app,$(wildcard $(PROGRAM_SOURCE)/diagnosis/*.c*))
$(PROGRAMS)/diagnosis/%.app: $(PROGRAM_SOURCE)/diagnosis/%
	@mkdir -p $(@D)
	cd $(<D) && $(if $(filter %.c,$<),$(GCC),$(GXX)) -O2 -g -pthread -o $(abspath $@) $(<F)
endif
