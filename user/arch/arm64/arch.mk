# What the Makefile needs to know of arm64.
ARCH_SOURCES := $(wildcard $(ARCH_DIR)/code/*.c $(ARCH_DIR)/thread/*.c)
# Atomic operations would otherwise be calls into libgcc.
ARCH_RECORDER_FLAGS := -mno-outline-atomics -mbranch-protection=none
