# One libFuzzer program holds every target of fuzz.h, and shares the unit tests' objects.
# `make fuzz` runs each target for FUZZ_SECONDS, and `make fuzz-NAME` one; they keep their corpus.
# `make fuzz-smoke` is a short seeded run. An input that fails is saved in $(FUZZ)/NAME; to see its
# messages, run `FUZZ_TARGET=NAME ../fuzzer FILE` there.

FUZZ := $(BUILD)/fuzz
FUZZ_SECONDS ?= 60

# Each target, and its runs in fuzz-smoke.
FUZZ_TABLE := session:500 report:150 csv:200 suppressions:2000 options:1000 prompt:500 \
	names:2000 proc:2000 elf:200 cubin:1000 code:1000 access:3000 cfi:3000 python:1000 \
	events:1000 ring:1000 spool:500 perf_map:1000 split_dwarf:300 core:1000 glibc_heap:300 types:300 \
	python_heap:500 segments:1000
FUZZ_NAMES := $(foreach row,$(FUZZ_TABLE),$(firstword $(subst :, ,$(row))))

# The files that a target makes its seeds from.
FUZZ_FILES_report := $(wildcard tests/sessions/format-1/*)
FUZZ_FILES_elf := $(addprefix $(FUZZ)/sample-,dwarf5.so dwarf4.so stripped.so debug-frame.so)
FUZZ_FILES_split_dwarf := $(FUZZ)/sample-split.so $(FUZZ)/sample-split.so.dwp
FUZZ_FILES_types := $(FUZZ)/types.so
FUZZ_FILES_code := $(FUZZ)/sample-dwarf5.so
FUZZ_FILES_core := $(FUZZ)/sample-dwarf5.so
FUZZ_FILES_cfi := $(FUZZ)/sample-dwarf5.so
FUZZ_FILES_spool := $(FUZZ)/sample-object.o
FUZZ_FILES_cubin = $(FUZZ)/sample-object.o \
	$(if $(and $(filter 1,$(HAS_CUDA_TOOL)),$(RUNTIMES)),$(PROGRAMS)/reverse.cubin)
FUZZ_FILES_prompt := $(FUZZ)/sample-program

# The parsers that no unit test has. The rest of the product is linked as it is.
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c \
	$(filter $(addprefix user/collect/,probes/% ledgers/% pipeline/% options/%),$(SOURCES)) \
	user/collect/engine/ptrace/ring_source.c user/cli/collect.c \
	$(addprefix user/process/,cpython.c procfs.c launcher.c memory_gauge.c python_code.c python_merge.c) \
	$(addprefix user/debug/,blocks.c break_command.c commands.c event_spec.c image.c location.c \
	prompt.c values.c whois.c x.c))
FUZZ_OBJECTS := $(sort $(FUZZ_SOURCES:%.c=$(BUILD)/asan/%.o))
FUZZ_DOUBLES := $(addprefix symbolizer_thread_,ask follow drop) \
	node_identify open event_breaks_add code_breaks_add allocation_guard_on

.PHONY: fuzz fuzz-smoke $(FUZZ_NAMES:%=fuzz-%) $(FUZZ_NAMES:%=fuzz-smoke-%)
.SECONDEXPANSION:

fuzz: $(FUZZ_NAMES:%=fuzz-%)
fuzz-smoke: $(FUZZ_NAMES:%=fuzz-smoke-%)

# $(call fuzz_run,CORPUS,FLAGS)
fuzz_run = mkdir -p $(FUZZ)/$*/$(1) && cd $(FUZZ)/$* && G_SLICE=always-malloc FUZZ_TARGET=$* \
	FUZZ_SEEDS=$(1) FUZZ_FILES='$(abspath $(FUZZ_FILES_$*))' ../fuzzer -close_fd_mask=3 -reload=0 \
	-timeout=25 -malloc_limit_mb=512 $(2) $(FUZZ_FLAGS) $(1)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ)/fuzzer $$(FUZZ_FILES_$$*)
	$(call fuzz_run,corpus,-max_total_time=$(FUZZ_SECONDS) -print_final_stats=1)

# The operands of comparisons would steer it, and among them are addresses, which vary.
$(FUZZ_NAMES:%=fuzz-smoke-%): fuzz-smoke-%: $(FUZZ)/fuzzer $$(FUZZ_FILES_$$*)
	@rm -rf $(FUZZ)/$*/smoke
	@($(call fuzz_run,smoke,-seed=1 -use_cmp=0 -use_memmem=0 -print_funcs=0 \
		-runs=$(patsubst $*:%,%,$(filter $*:%,$(FUZZ_TABLE)))) >smoke.log 2>&1) || \
		{ tail -n 100 $(FUZZ)/$*/smoke.log; exit 1; }
	@sed -n 's/^#\([0-9]*\).DONE *\(cov: [0-9]*\).*/fuzz $*: \1 runs, \2/p' $(FUZZ)/$*/smoke.log

$(FUZZ)/libplain.a: $(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcsT $@ $^

$(FUZZ)/fuzzer: $(FUZZ_OBJECTS) $$(filter-out %/suite.o %/binaries.o,$$(UNIT_OBJECTS)) \
	$(PPROF_CODE).o $(FUZZ)/libplain.a
	@$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(FUZZ_DOUBLES:%=-Wl,--wrap=%) -o $@ $^ $(LIBS) \
		$(shell pkg-config --libs check)

$(BUILD)/asan/user/collect/ledgers/spool.o: HOST_FLAGS += -DHAS_CUDA_TOOL=1
$(BUILD)/tidy/tests/fuzz/%: TIDY_OPTIONS = '--checks=-clang-analyzer-*'

# Small, so that most mutations hit something that is read.
SAMPLE_LIBRARY := -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro,-soname,libc.so.6
SAMPLE_FLAGS_dwarf5.so := $(SAMPLE_LIBRARY) -gdwarf-5
SAMPLE_FLAGS_dwarf4.so := $(SAMPLE_LIBRARY) -gdwarf-4 -gz -fno-omit-frame-pointer -fno-plt
SAMPLE_FLAGS_stripped.so := $(SAMPLE_LIBRARY) -s -Wl,--hash-style=sysv,--no-eh-frame-hdr
SAMPLE_FLAGS_debug-frame.so := $(SAMPLE_LIBRARY) -g -fno-asynchronous-unwind-tables
SAMPLE_FLAGS_split.so := $(SAMPLE_LIBRARY) -gdwarf-4 -gsplit-dwarf
SAMPLE_FLAGS_object.o := -c -gdwarf-3
SAMPLE_FLAGS_program := -static -nostdlib -fno-stack-protector -e wait_for_input -DPROGRAM

$(FUZZ)/sample-%: tests/fuzz/sample/sample.c
	@mkdir -p $(@D)
	gcc -O2 -fno-builtin -ffile-prefix-map=$(CURDIR)=. $(SAMPLE_FLAGS_$*) -o $@ $<

$(FUZZ)/types.so: tests/fuzz/sample/types.cpp
	@mkdir -p $(@D)
	g++ -O2 -g -ffile-prefix-map=$(CURDIR)=. $(SAMPLE_LIBRARY) -o $@ $<

$(FUZZ)/sample-split.so.dwp: $(FUZZ)/sample-split.so
	dwp -o $@ $<-sample.dwo

-include $(FUZZ_OBJECTS:.o=.d)
