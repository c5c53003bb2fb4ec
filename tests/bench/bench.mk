# `make bench`, never part of `make check`. BENCH_FLAGS=--help lists the parts and options.

BENCH_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%,\
	$(filter-out %/make_block.c,$(wildcard tests/bench/*.c)))

.PHONY: bench

bench: all $(BENCH_PROGRAMS) $(BUILD)/bench/block_tree_lsan $(BUILD)/bench/make_block.so \
	$(BUILD)/tests/programs/without_keys
	@$(PYTHON) tests/bench/bench.py --build $(BUILD) $(BENCH_FLAGS)

$(BUILD)/bench/empty_uprobes: BENCH_LIBS = $(shell pkg-config --libs libbpf)
$(BUILD)/bench/empty_uprobes $(BUILD)/bench/with_idlers: tests/bench/idlers.h

# With builtins, the compiler would remove a malloc and its free.
$(BENCH_PROGRAMS): $(BUILD)/bench/%: tests/bench/%.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fno-builtin -o $@ $< $(BENCH_LIBS)

$(BUILD)/bench/block_tree_lsan: tests/bench/block_tree.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fno-builtin -fsanitize=leak -o $@ $<

$(BUILD)/bench/make_block.so: tests/bench/make_block.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fno-optimize-sibling-calls -shared -fPIC -o $@ $<
