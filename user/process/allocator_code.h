/* The code of a file during which a heap's own records may be half changed. */
#pragma once

#include "process/module.h"

/*
 * struct address_span, in the file's addresses: the functions that a program calls to allocate and
 * release, and those that they jump to. It is worked out once, and lasts as long as the file.
 */
const GArray *allocator_code_of(const struct module *module);
