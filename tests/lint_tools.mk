# What scripts/lint-tools has unpacked comes before the system's own.
export PATH := $(addsuffix :,$(wildcard $(TEST_RUNTIMES)-lint/bin))$(PATH)
