# `make lint`, and `make check` with its parts.

# Debian's own, which sees the packages that scripts/setup.sh installs.
PYTHON ?= /usr/bin/python3

.PHONY: lint lint-page lint-format lint-tidy lint-tidy-arm64 lint-shell lint-python lint-man lint-includes

LINT_FILES := $(sort $(shell find $(wildcard .ci analyzers bpf docs/examples include scripts tests user) \
	-path user/target/python/build -prune -o -type f -print))
C_HEADERS := $(filter %.h %.hpp,$(LINT_FILES))
C_UNITS := $(filter %.c %.cc %.cpp,$(LINT_FILES))
PYTHON_FILES := $(filter %.py,$(LINT_FILES))

lint: lint-format lint-includes lint-shell lint-python lint-page lint-man lint-tidy

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(C_HEADERS) $(C_UNITS)

lint-includes:
	@echo includes
	@$(PYTHON) scripts/check_includes.py \
		$(filter-out docs/% tests/%,$(C_HEADERS) $(C_UNITS) $(filter %.S %.cu,$(LINT_FILES)))

lint-shell:
	@echo shellcheck
	@shellcheck $(filter %.bash,$(LINT_FILES)) \
		$$(grep -lE '^#!/.*[ /](ba)?sh$$' $(filter-out %.c %.h %.py %.pyc,$(LINT_FILES)))

lint-python:
	@echo flake8, mypy
	@$(PYTHON) -m flake8 $(PYTHON_FILES)
	@$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy $(filter-out tests/e2e/% tests/gpu/% tests/programs/%,$(PYTHON_FILES))

lint-page: node_modules/.package-lock.json
	@echo eslint
	@node_modules/.bin/eslint eslint.config.js user/output/html/page

node_modules/.package-lock.json: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

lint-man:
	$(if $(MAN_PAGES),mandoc -T lint -W warning $(MAN_PAGES))

# `make build/tidy/user/base/log.c.ok` checks one file.
# UNBUILT_UNITS need headers that are not installed.
FOREIGN_UNITS := $(filter-out $(ARCH_DIR)/% user/arch/common/%,$(filter user/arch/%,$(C_UNITS))) \
	$(wildcard tests/unit/arm64/*.c)
.SECONDEXPANSION:
lint-tidy: $$(patsubst %,$(BUILD)/tidy/%.ok,$$(filter-out $$(UNBUILT_UNITS) $(FOREIGN_UNITS),$(C_UNITS)))
	$(if $(UNBUILT_UNITS),@echo "clang-tidy skipped for want of headers: $(UNBUILT_UNITS)")

ifeq ($(ARCH),x86_64)
lint-tidy: lint-tidy-arm64
endif
lint-tidy-arm64:
ifeq ($(wildcard $(ARM64_ROOT)),)
	@echo "clang-tidy skipped for want of headers: user/arch/arm64"
else
	+@$(MAKE_ARM64) $(patsubst %,$(BUILD)/arm64/tidy/%.ok,$(filter user/arch/arm64/% tests/unit/arm64/%,$(C_UNITS)))
endif

TIDY_TARGET := $(if $(CROSS),--target=$(TARGET) --sysroot=$(SYSROOT))
TIDY_FLAGS = $(HOST_FLAGS)
$(BUILD)/tidy/user/output/export/pprof.c.ok: $(PPROF_CODE).h
$(BUILD)/tidy/bpf/%: TIDY_FLAGS = $(BPF_FLAGS)
$(addprefix $(BUILD)/tidy/,user/target/recorder/% $(ARCH_DIR)/recorder/% $(ARCH_DIR)/lookup/% \
	$(ARCH_DIR)/trapper/%): \
	TIDY_FLAGS = $(RECORDER_FLAGS)
$(BUILD)/tidy/%.cc.ok $(BUILD)/tidy/%.cpp.ok: TIDY_FLAGS = -std=gnu++17 -fsized-deallocation $(INCLUDES)
# Programs written to be traced leak and misuse memory on purpose, and doubles ignore arguments.
# The unit tests have the sanitizers in the analyzer's place.
$(BUILD)/tidy/tests/programs/%: TIDY_OPTIONS = '--checks=-clang-analyzer-*,-misc-unused-parameters'
$(BUILD)/tidy/tests/unit/%: TIDY_OPTIONS = '--checks=-clang-analyzer-*'

# Compiler warnings are the build's business, hence -w. The analyzer's own limit on the paths of a
# function makes the whole take several times as long.
$(BUILD)/tidy/%.ok: % $(C_HEADERS) .clang-tidy
	@echo clang-tidy $<
	@mkdir -p $(@D)
	@clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(TIDY_TARGET) $(TIDY_FLAGS) -w -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=8000
	@touch $@

# Each suite is a target, and leaves its report in $(RESULTS) under its own name.
RESULTS := $(abspath $(BUILD))/results
VM_KERNELS := 6.1 6.12
VM_SUITES := $(VM_KERNELS:%=check-vm-%)
QUICK_SUITES := $(patsubst tests/unit/test_%.c,unit-%,$(wildcard tests/unit/test_*.c)) fuzz-smoke
SUITES := $(QUICK_SUITES) check-e2e $(VM_SUITES) check-arm64-smoke
E2E_ENVIRONMENT := MEMTRACE=$(abspath $(BUILD))/memtrace MEMTRACE_BUILD=$(abspath $(BUILD))
PYTEST = $(PYTHON) -m pytest -p no:cacheprovider --junitxml=$(RESULTS)/$@.xml $(PYTEST_FLAGS)

.PHONY: check check-e2e check-vm $(VM_SUITES) $(SUITES:%=record-%)

$(RESULTS):
	mkdir -p $@

check-e2e: all test-programs | $(RESULTS)
	$(E2E_ENVIRONMENT) $(PYTEST) tests/e2e --numprocesses 3

check-vm: $(VM_SUITES)

# An emulated guest takes long over each file that it reads.
VM_TESTS = --smoke $* $(shell grep -l 'mark.smoke.*"$*"' tests/e2e/test_*.py)
$(VM_SUITES): check-vm-%: all test-programs | $(RESULTS)
	$(E2E_ENVIRONMENT) scripts/vm --kernel $* --writable $(RESULTS) $(PYTEST) $(VM_TESTS) || \
		{ [ $$? = 77 ] && echo "Debian has no kernel of series $*" >$(RESULTS)/$@.skipped; }

record-unit-%: export CK_TAP_LOG_FILE_NAME = $(RESULTS)/$@.tap

$(SUITES:%=record-%): record-%: %
	@touch $(RESULTS)/$*.passed

# A failure stops nothing: the closing count reports it. The stages take turns, and wait for lint,
# so that a traced program does not compete with a compiler for the processors. NO_SKIPS=1 makes
# a skip a failure.
RECORD := --no-print-directory --keep-going
check: | $(filter lint,$(MAKECMDGOALS))
	@rm -rf $(RESULTS) && mkdir -p $(RESULTS)
	-@$(MAKE) $(RECORD) --output-sync=target all test-programs arm64-smoke-build \
		$(QUICK_SUITES:%=record-%)
	-@$(MAKE) $(RECORD) record-check-e2e
	-@$(MAKE) $(RECORD) --output-sync=target $(VM_SUITES:%=record-%) record-check-arm64-smoke
	@$(PYTHON) scripts/count_tests.py $(if $(NO_SKIPS),--strict) $(RESULTS) $(SUITES)
