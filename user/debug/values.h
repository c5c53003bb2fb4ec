/* The types in which `x` shows memory. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define VALUE_TYPE_NAMES                                                                      \
    "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 hex " \
    "pointer string"

struct value_type {
    const char *name;
    unsigned bytes, width, per_line;
    /* Given the value's bytes as a little-endian number; NULL for a string. Free it. */
    char *(*format)(uint64_t bits, unsigned bytes);
};

/* In any letter case, with or without [] after it; or NULL. */
const struct value_type *value_type_find(const char *name);
