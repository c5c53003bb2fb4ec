/* Where a frame stands in the source: native, inlined, Python or on a device. */
#pragma once

#include <stdint.h>

struct source_location {
    const char *function; /* demangled, or empty */
    const char *file;     /* or empty */
    uint32_t line;        /* or 0 */
};

/* For one that owns its texts; it suits g_array_set_clear_func(). */
void source_location_clear(void *location);
