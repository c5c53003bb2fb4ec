# Each tests/unit/test_NAME.c is a Check program, linked with the product's code under ASan and
# UBSan. `make unit-NAME` runs one and `make unit` all. The fuzzer has the same objects.

SANITIZE := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
# What needs a traced process is left to the end-to-end tests.
UNIT_SOURCES := $(filter-out $(addprefix user/,cli/% collect/% debug/% process/% arch/$(ARCH)/thread/% \
	arch/common/thread/%), \
	$(SOURCES)) user/cli/options.c user/collect/options/step_list.c user/collect/pipeline/merge.c \
	$(addprefix user/collect/ledgers/,arenas.c block_log.c blocks.c generated_code.c id_table.c notes.c \
	pause.c record_sink.c pages.c residency.c stacks.c symbolizer_thread.c) \
	$(addprefix user/process/,cpython.c module.c module_table.c page_scan.c page_states.c \
	perf_map_file.c procfs.c python_code.c python_merge.c python_runtime.c symbolizers.c \
	time_zone_code.c)
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/asan/%.o,$(UNIT_SOURCES) $(UNIT_SUPPORT))

.PHONY: unit
.SECONDARY:

unit: $(UNIT_NAMES:%=unit-%)

unit-%: $(BUILD)/asan/test_%
	G_SLICE=always-malloc CK_DEFAULT_TIMEOUT=120 $<

# Warnings are the build's business, and clang's differ from gcc's.
$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(HOST_FLAGS) -w $(SANITIZE) -fsanitize=fuzzer-no-link -I$(BUILD) -MMD -MP -c -o $@ $<

$(BUILD)/asan/user/output/html/page.o: $(BUILD)/page.html

$(BUILD)/asan/user/output/export/pprof.o: $(PPROF_CODE).h

$(BUILD)/asan/libproduct.a: $(UNIT_OBJECTS) $(PPROF_CODE).o
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/asan/test_%: $(BUILD)/asan/tests/unit/test_%.o $(BUILD)/asan/libproduct.a
	$(CLANG) $(SANITIZE) -o $@ $^ $(LIBS) $(shell pkg-config --libs check)

-include $(UNIT_OBJECTS:.o=.d) $(UNIT_NAMES:%=$(BUILD)/asan/tests/unit/test_%.d)

include tests/unit/arm64/arm64.mk
