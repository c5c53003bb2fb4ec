/* Knows a C++ object by its vtable, from RTTI or else from the vtable's symbol. */
#pragma once

#include "snapshot/model/heap.h"

struct vtable {
    uint64_t address; /* that objects hold */
    const struct loaded_module *module;
    char *class_name; /* in full */
    const char *step; /* to such an object, where the pointer has no name; or NULL */
    /* For the caller to fill in. */
    bool has_shape;
    uint32_t shape;
};

struct vtables;

struct vtables *vtables_new(struct heap *heap);
void vtables_free(struct vtables *vtables);

/* The heap type of a whole object that starts with `word`, or 0. It is quick to say no. */
uint32_t vtables_type_of(struct vtables *vtables, uint64_t word);
/* NULL for a type that did not come from there. */
struct vtable *vtables_find(const struct vtables *vtables, uint32_t type);
