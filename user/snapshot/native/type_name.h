/* Names of C++ and Rust types, as a programmer would write them. */
#pragma once

#include <stdbool.h>

/*
 * Drops default allocators, comparators and the like, and inline namespaces, and spells integers
 * and strings in the usual way. A very long name loses its arguments. The result is interned.
 */
const char *type_name_shorten(const char *name);
/* The same, but for a control block of make_shared() it gives the class inside. */
const char *type_name_payload(const char *name);
/* Whether they are equal but for template arguments. */
bool type_name_has_same_template(const char *first, const char *second);
/* A demangled function or variable with its parameters left out, as "f()::cache". Free it. */
char *type_name_bare_symbol(const char *demangled);
/* Whether a type or function is of the standard library, or of one like it. */
bool type_name_is_librarys(const char *name, bool is_rust);
/* Whether `word`, in lower case, is in the name outside its template arguments, in any case. */
bool type_name_has_word(const char *name, const char *word);
