/* Sets of names, as typed in a list with commas. Bit N stands for names[N]; NULL ends `names`. */
#pragma once

#include "base/error.h"

bool name_set_parse(const char *text, const char *const *names, unsigned *set, GError **error);
char *name_set_format(unsigned set, const char *const *names);
