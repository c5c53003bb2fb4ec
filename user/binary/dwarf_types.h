/*
 * The layout of data, from DWARF. Typedefs and qualifiers are seen through, and a type that is only
 * declared is sought in the other units. Each part is read when it is first asked for. In a damaged
 * file a type may contain itself, so whoever follows types must bound the work.
 */
#pragma once

#include "binary/dwarf_globals.h"

enum data_kind {
    DATA_OPAQUE, /* void, or not defined; its size is 0 */
    DATA_SCALAR, /* pointers to functions too */
    DATA_POINTER,
    DATA_ARRAY, /* of all its dimensions together; its size is 0 if it has no bound */
    DATA_STRUCT,
    DATA_UNION, /* Rust's enums too */
};

struct data_type {
    enum data_kind kind;
    const char *name; /* qualified; empty for pointers, arrays and what has none */
    uint64_t size;
    bool is_rust;
    /* The rest is private. */
    struct dwarf_types *owner;
    Dwarf_Die die;
    struct data_type *target;
    GArray *members;
};

struct data_member {
    const char *name; /* NULL for a base class, and for an anonymous member */
    uint64_t offset;
    Dwarf_Die die;
};

/* Both must outlive it, and it must outlive its types. */
struct dwarf_types *dwarf_types_new(struct dwarf_index *index, struct dwarf_globals *globals);
void dwarf_types_free(struct dwarf_types *types);

/* The type of a variable or member. It is never NULL, nor is a target. */
struct data_type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die);
/* These two give NULL if there is none. */
struct data_type *dwarf_types_named(struct dwarf_types *types, const char *name);
/* The class that has a member function at an ELF address. */
struct data_type *dwarf_types_class_at(struct dwarf_types *types, uint64_t address);

/* What a pointer points to, or an array's element. */
struct data_type *data_type_target(struct data_type *type);
/* struct data_member, by offset; without static members, bit fields and virtual bases. */
const GArray *data_type_members(struct data_type *type);
/* The argument of the template parameter `name`, or with NULL of the first; NULL if it has none. */
struct data_type *data_type_argument(struct data_type *type, const char *name);

static inline struct data_type *data_member_type(const struct data_type *whole,
                                                 const struct data_member *member)
{
    Dwarf_Die die = member->die;
    return dwarf_types_of(whole->owner, &die);
}
