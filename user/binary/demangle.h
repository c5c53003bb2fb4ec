/* Symbol names as people wrote them. */
#pragma once

#include <stdbool.h>

bool name_is_mangled(const char *symbol);

/*
 * Demangles C++ (with parameters, without the return type) and Rust, and drops suffixes that
 * compilers give to clones, such as .cold. A name that will not demangle is kept. Free it.
 */
char *name_demangle(const char *symbol);

/* Whether `typed` is the whole of a demangled name, but perhaps for its ABI tag and parameters. */
bool name_is_spelt(const char *typed, const char *demangled);
/* Whether a user who types `typed` means the function `name`: scopes, template arguments and
 * parameters may be left out. */
bool name_means(const char *typed, const char *name);
