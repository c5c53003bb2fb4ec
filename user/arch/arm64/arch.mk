# What the Makefile needs to know of arm64.
ARCH_SOURCES := $(wildcard $(ARCH_DIR)/code/*.c $(ARCH_DIR)/thread/*.c)
# Atomic operations would otherwise be calls into libgcc, and adrp would tie the code to a page
# boundary. Some programs keep a shadow call stack in x18.
ARCH_RECORDER_FLAGS := -mno-outline-atomics -mbranch-protection=none -mcmodel=tiny -ffixed-x18
