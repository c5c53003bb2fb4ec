/*
 * What a pointer at an offset in a type is called, and what it points to. The members of library
 * types are never named, and a container's elements are known from its template arguments.
 */
#pragma once

#include "binary/dwarf_types.h"

/* The container that some memory belongs to; zeroed outside one, and inside its elements. */
struct container {
    struct data_type *type;
    struct data_type *element; /* or NULL */
};

enum layout_kind {
    LAYOUT_VARIABLE,
    LAYOUT_OBJECT,
    LAYOUT_ARRAY,
    LAYOUT_NODE, /* of a container: `type`, and after it the element */
};

/* What a variable or a block holds. */
struct layout {
    enum layout_kind kind;
    struct data_type *type; /* NULL if it is not known */
    struct container container;
};

/* Every `stride` bytes from `start` to `end` are named alike. */
struct repetition {
    uint64_t start, end, stride;
};

#define MAX_REPETITIONS 4

struct member {
    const char *text, *label; /* as in struct path_step */
    uint64_t named_offset;    /* of the pointer, in what `text` names */
    struct layout target;     /* an OBJECT may prove to be an array, by the size of its block */
    bool is_unnamed;          /* nor is anything that it leads to named, as for a map's key */
    unsigned repetition_count;
    struct repetition repetitions[MAX_REPETITIONS]; /* the arrays around it, outermost first */
};

void member_find(const struct layout *layout, uint64_t offset, struct member *member);

/* Whether its last member is an array that may run on past its end. */
bool type_is_flexible(struct data_type *type);
/* Whether it has a pointer to its own type. */
bool type_is_linked(struct data_type *type);
/* Its short name, interned; NULL if it has none. */
const char *type_label(struct data_type *type);
