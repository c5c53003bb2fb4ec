# Stops at once if the build lacks a tool or a library. The goals below need none.
TOOLLESS_GOALS := clean uninstall check-install \
	lint-format lint-includes lint-man lint-page lint-python lint-shell

ifneq ($(and $(filter 0,$(MAKELEVEL)),$(filter-out $(TOOLLESS_GOALS),$(or $(MAKECMDGOALS),all))),)
UNMET := $(shell scripts/requirements '$(CC)' '$(or $(CLANG),clang)' '$(PKG_CONFIG)')
$(if $(UNMET),$(error the build needs $(UNMET). On Debian or Ubuntu, run scripts/setup.sh; \
	docs/install.md has all the minimum versions))
endif
