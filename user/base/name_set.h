/* Sets of names, as typed in a list with commas. Bit N stands for names[N]; NULL ends `names`. */
#pragma once

#include "base/error.h"

/* One name, in any letter case. The error lists the choices. */
bool name_parse(const char *word, const char *const *names, unsigned *index, GError **error);
bool name_set_parse(const char *text, const char *const *names, unsigned *set, GError **error);
char *name_set_format(unsigned set, const char *const *names);
