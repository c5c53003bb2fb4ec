/* The built-in suppressions: what the C and C++ runtimes allocate for themselves and keep. */
#pragma once

#include "replay/replay.h"

/* Judges by module and by exported names, so it needs no debug symbols. */
bool runtime_owns(const struct catalog *catalog, const struct site *site);
/* Whether a module is the C library, its loader or the C++ library. */
bool module_is_runtime(const struct catalog_module *module);
