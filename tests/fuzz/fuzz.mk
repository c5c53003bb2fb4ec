# libFuzzer on the session reader. `make fuzz` runs for FUZZ_SECONDS and keeps its corpus;
# `make fuzz-smoke` is a short seeded run. An input that fails is saved in $(FUZZ).

FUZZ := $(BUILD)/fuzz
FUZZ_SECONDS ?= 600
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/%.o,$(wildcard user/session/*.c) \
	$(addprefix user/base/,error.c invoker.c units.c) tests/unit/session_sample.c)
FUZZ_LIBS := $(shell pkg-config --libs glib-2.0 libzstd)
FUZZ_RUN := G_SLICE=always-malloc $(FUZZ)/fuzz_session -artifact_prefix=$(FUZZ)/ -timeout=20

.PHONY: fuzz fuzz-smoke

fuzz: $(FUZZ)/fuzz_session $(FUZZ)/make_seeds
	$(FUZZ)/make_seeds $(FUZZ)/corpus
	$(FUZZ_RUN) -max_total_time=$(FUZZ_SECONDS) $(FUZZ)/corpus

fuzz-smoke: $(FUZZ)/fuzz_session $(FUZZ)/make_seeds
	rm -rf $(FUZZ)/smoke
	$(FUZZ)/make_seeds $(FUZZ)/smoke
	$(FUZZ_RUN) -seed=1 -runs=2000 -verbosity=0 -print_final_stats=1 $(FUZZ)/smoke

$(FUZZ)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(HOST_FLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ)/fuzz_session: $(FUZZ)/tests/fuzz/fuzz_session.o $(FUZZ_OBJECTS)
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(FUZZ_LIBS)

$(FUZZ)/make_seeds: $(FUZZ)/tests/fuzz/make_seeds.o $(FUZZ_OBJECTS)
	$(CLANG) $(FUZZ_FLAGS) -o $@ $^ $(FUZZ_LIBS)

-include $(FUZZ_OBJECTS:.o=.d) $(wildcard $(FUZZ)/tests/fuzz/*.d)
