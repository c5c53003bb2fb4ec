/* --steps: numbers and spans, such as 2,5-7. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The caller frees the result; NULL on error. */
GArray *step_list_parse(const char *text, GError **error);
bool step_list_holds(const GArray *list, uint64_t step);
