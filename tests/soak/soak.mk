# `make soak`, never part of `make check`. SOAK_FLAGS=--help lists the options.

.PHONY: soak

soak: all $(BUILD)/soak/swarm
	@PYTHONPATH=tests/bench $(PYTHON) tests/soak/soak.py --build $(BUILD) $(SOAK_FLAGS)

$(BUILD)/soak/swarm: tests/soak/swarm.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) -O2 -g -fno-builtin -fno-optimize-sibling-calls -o $@ $<
