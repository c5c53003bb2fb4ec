PYTHON_HOMES := $(patsubst %/packages,%,$(wildcard $(RUNTIMES)-python/*/packages))
python_includes = -isystem $(1)/include/python$(notdir $(1))

$(call program,python-host,python/host.c,PROGRAM_CC)
$(call program,python-future-double,python/future_double.c,PROGRAM_CC,-rdynamic)

$(foreach home,$(PYTHON_HOMES),$(call x86_program,python-layout-$(notdir $(home)),python/layout.c,PROGRAM_CC,-Iinclude -Iuser $(call python_includes,$(home))))
$(addprefix $(PROGRAMS)/python-layout-,$(notdir $(PYTHON_HOMES))): include/abi/python_layout.h user/snapshot/python/layout.h

ifdef PYTHON_HOMES
$(BUILD)/tidy/tests/programs/python/layout.c.ok: TIDY_FLAGS += $(call python_includes,$(firstword $(PYTHON_HOMES)))
else
UNBUILT_UNITS += tests/programs/python/layout.c
endif
