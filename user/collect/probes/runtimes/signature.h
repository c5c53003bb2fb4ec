/* What a kernel's demangled name tells of its parameters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum parameter_kind {
    PARAMETER_PLAIN, /* too small for a pointer, or a floating-point number */
    PARAMETER_WORD,  /* a pointer, or an integer that could hold one */
    PARAMETER_CONST_POINTER,
    PARAMETER_STRUCT, /* of unknown size, and may hold pointers */
};

/* Fills in up to `most` kinds, and sets `*count` to all. False if the name lists no parameters. */
bool signature_parse(const char *name, enum parameter_kind *kinds, size_t most, size_t *count);
