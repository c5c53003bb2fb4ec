# `make soak` and `make soak-attached`, never part of `make check`. SOAK_FLAGS=--help lists the options.

.PHONY: soak soak-attached

soak: all $(BUILD)/tests/programs/turnover $(BUILD)/tests/programs/plugins/libturnover.so
	@PYTHONPATH=tests/bench $(PYTHON) tests/soak/soak.py --build $(BUILD) $(SOAK_FLAGS)

soak-attached: all $(BUILD)/soak/swarm
	@PYTHONPATH=tests/bench $(PYTHON) tests/soak/attached.py --build $(BUILD) $(SOAK_FLAGS)

$(BUILD)/soak/swarm: tests/soak/swarm.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fno-builtin -fno-optimize-sibling-calls -o $@ $<
