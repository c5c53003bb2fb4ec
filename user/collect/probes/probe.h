/* A row of the probe table, and the shorthand in which the built-in rows are written. */
#pragma once

#include <stddef.h>

#include "probe_row.h"

enum probe_trait {
    /* In libstdc++ and libc++ it hands its size to malloc unchanged, unless that is 0. */
    TRAIT_FORWARDS = 1,
    /* Exported under each allocator's own prefix too. */
    TRAIT_PREFIXED = 2,
    TRAIT_FROM_USER = 4,
};

struct probe {
    const char *library; /* how the file's name or soname begins; NULL for any file */
    const char *symbol;
    struct probe_row row;
    unsigned traits; /* enum probe_trait */
};

struct probe_list {
    const struct probe *probes;
    size_t count;
};

#define PROBE_LIST(array)                      \
    {                                          \
        array, sizeof(array) / sizeof *(array) \
    }

#define ARG(number)        \
    {                      \
        .source = (number) \
    }
#define RETURNED                \
    {                           \
        .source = SOURCE_RETURN \
    }
#define OUT_POINTER(number)            \
    {                                  \
        .source = (number), .width = 8 \
    }

extern const struct probe_list HEAP_PROBES, MAPPING_PROBES, CONTROL_PROBES;
