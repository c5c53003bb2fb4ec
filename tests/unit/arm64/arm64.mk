# `make unit-arm64` runs the tests of this folder under QEMU's user mode, without sanitizers.

.PHONY: unit-arm64

ifeq ($(CROSS),arm64)
ARM64_UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/arm64/test_*.c))
ARM64_UNIT_SUPPORT := $(BUILD)/tests/unit/binaries.o $(BUILD)/tests/unit/suite.o

unit-arm64: $(ARM64_UNITS)
	set -e; for test in $(abspath $^); do TEST_CC='$(GCC)' CK_DEFAULT_TIMEOUT=120 \
		qemu-aarch64 -cpu max,pauth-impdef=on -L $(SYSROOT) $$test; done

$(BUILD)/libcode.a: $(filter $(addprefix $(BUILD)/user/,base/% binary/% unwind/% arch/arm64/code/% \
	arch/common/code/%),$(OBJECTS))
	rm -f $@
	aarch64-linux-gnu-ar qcs $@ $^

$(ARM64_UNITS): %: %.o $(ARM64_UNIT_SUPPORT) $(BUILD)/libcode.a
	$(CC) -o $@ $^ $(LIBS) $(shell $(PKG_CONFIG) --libs check)

-include $(ARM64_UNITS:=.d) $(ARM64_UNIT_SUPPORT:.o=.d)
else
unit-arm64:
	+$(MAKE_ARM64) $@
endif
