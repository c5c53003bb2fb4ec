# What the Makefile needs to know of x86-64.
ARCH_SOURCES := $(wildcard $(ARCH_DIR)/code/*.c $(ARCH_DIR)/thread/*.c)
ARCH_RECORDER_FLAGS := -fcf-protection=none

# The trapper joins the recorder for --trace access. It has variables, and its own copy of what
# sends events.
TRAPPER_OBJECTS := $(patsubst %,$(BUILD)/recorder/%.o,$(wildcard $(ARCH_DIR)/trapper/*.[cS]))
