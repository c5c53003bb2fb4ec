#pragma once

#include <glib.h>

/* Over a GArray. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable. */
#define FOR_EACH_IN(type, each, array)                                                            \
    for (type *each = (type *)(array)->data; each && each < (type *)(array)->data + (array)->len; \
         each++)
/* NOLINTEND(bugprone-macro-parentheses) */
