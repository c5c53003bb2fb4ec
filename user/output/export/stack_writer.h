/* Writes a stack as the two cells that import/stack_text.h describes. */
#pragma once

#include "replay/catalog.h"

/* `spelt` has a place for each frame, at first NULL, to keep its text in. Free those. */
void stack_text_append(const struct catalog *catalog, uint32_t stack, char **spelt, GString *python,
                       GString *native);
