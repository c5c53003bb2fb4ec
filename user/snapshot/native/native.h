/* Names blocks and pointers of native code, from symbols, vtables and DWARF. */
#pragma once

#include "snapshot/model/references.h"

struct native_names;

/* `heap` is sorted. Files are read only when a name is needed. */
struct native_names *native_names_new(struct heap *heap);
void native_names_free(struct native_names *names);

/* As python_classify(). */
bool native_classify(struct native_names *names, const struct heap_block *block,
                     const uint64_t *words, size_t count, struct block_class *class);
/* A reference from a root always gets a text. It is called for millions, and shapes may be
 * Python's. */
void native_name(struct native_names *names, const struct reference *reference,
                 struct path_step *step);
