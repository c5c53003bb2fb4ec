/* The cache of debuginfod's clients, which gdb shares, and the one way to fill it. */
#pragma once

#include "base/error.h"

/* Where the cache has, or would have, a build's debug file. NULL for a bad ID. Free it. */
char *debuginfod_cached_path(const char *build_id);
bool debuginfod_is_cached(const char *build_id);

/* Whether DEBUGINFOD_URLS names a server. */
bool debuginfod_has_servers(void);
/* Whether debuginfod_fetch() can work. This does not use the network. */
bool debuginfod_check(GError **error);
/* Asks the servers for a build's debug file. The error's code is ENOENT if none has it. */
bool debuginfod_fetch(const char *build_id, GError **error);
