#include "binary/dwarf_types.h"

#include <dwarf.h>

#define MAX_HOPS 32
#define MAX_TYPE_SIZE (UINT64_C(1) << 40)
#define POINTER_SIZE 8

#define FOR_EACH_ENTRY(child, parent)                                                    \
    for (Dwarf_Die child, *more = dwarf_child(parent, &(child)) ? NULL : &(child); more; \
         more = dwarf_siblingof(more, more) ? NULL : more)

struct dwarf_types {
    struct dwarf_index *index;
    struct dwarf_globals *globals;
    GHashTable *by_entry;
    GPtrArray *all;
    GStringChunk *names;
    struct data_type none;
    unsigned array_depth;
};

static void free_type(void *pointer)
{
    struct data_type *type = pointer;
    g_clear_pointer(&type->members, g_array_unref);
    g_free(type);
}

struct dwarf_types *dwarf_types_new(struct dwarf_index *index, struct dwarf_globals *globals)
{
    struct dwarf_types *types = g_new(struct dwarf_types, 1);
    *types = (struct dwarf_types){
        .index = index,
        .globals = globals,
        .by_entry = g_hash_table_new(NULL, NULL),
        .all = g_ptr_array_new_with_free_func(free_type),
        .names = g_string_chunk_new(4096),
        .none = {DATA_OPAQUE, "void", .owner = types},
    };
    return types;
}

void dwarf_types_free(struct dwarf_types *types)
{
    g_clear_pointer(&types->none.members, g_array_unref);
    g_string_chunk_free(types->names);
    g_ptr_array_unref(types->all);
    g_hash_table_unref(types->by_entry);
    g_free(types);
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target) != NULL;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr(die, name, &attribute), number);
}

/* Moves to the entry of the type itself, and notes the last typedef. False for void. */
static bool move_to_type(Dwarf_Die *die, const char **alias)
{
    for (unsigned hops = 0; hops < MAX_HOPS && follow(die, DW_AT_type, die); hops++) {
        follow(die, DW_AT_signature, die);
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_typedef)
            *alias = dwarf_diename(die);
        else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
                 tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type)
            return true;
    }
    return false;
}

static bool points_to_function(Dwarf_Die pointer)
{
    const char *alias;
    return move_to_type(&pointer, &alias) && dwarf_tag(&pointer) == DW_TAG_subroutine_type;
}

static enum data_kind kind_of(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return points_to_function(*die) ? DATA_SCALAR : DATA_POINTER;
    case DW_TAG_array_type:
        return DATA_ARRAY;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return DATA_STRUCT;
    case DW_TAG_union_type:
        return DATA_UNION;
    default:
        return DATA_SCALAR;
    }
}

static uint64_t array_size(struct data_type *type)
{
    struct dwarf_types *types = type->owner;
    uint64_t size = types->array_depth++ < MAX_HOPS ? data_type_target(type)->size : 0;
    types->array_depth--;
    FOR_EACH_ENTRY (range, &type->die) {
        Dwarf_Word count = 0;
        if (!number_of(&range, DW_AT_count, &count) && number_of(&range, DW_AT_upper_bound, &count))
            count++;
        if (__builtin_mul_overflow(size, count, &size))
            return 0;
    }
    return size;
}

static bool is_in_rust(Dwarf_Die *die)
{
    Dwarf_Die unit;
    Dwarf_Word language;
    return dwarf_diecu(die, &unit, NULL, NULL) && number_of(&unit, DW_AT_language, &language) &&
           language == DW_LANG_Rust;
}

static bool has_variants(Dwarf_Die *die)
{
    FOR_EACH_ENTRY (child, die)
        if (dwarf_tag(&child) == DW_TAG_variant_part)
            return true;
    return false;
}

static struct data_type *type_at(struct dwarf_types *types, Dwarf_Die *die, const char *alias)
{
    struct data_type *type = g_hash_table_lookup(types->by_entry, die->addr);
    if (type)
        return type;
    type = g_new(struct data_type, 1);
    *type = (struct data_type){kind_of(die), "", 0, is_in_rust(die), .owner = types, .die = *die};
    g_ptr_array_add(types->all, type);
    g_hash_table_insert(types->by_entry, die->addr, type);

    const char *name = dwarf_diename(die);
    if (type->kind == DATA_POINTER) {
        type->size = POINTER_SIZE;
    } else if (type->kind == DATA_ARRAY) {
        type->size = array_size(type);
    } else {
        g_autofree char *whole = name ? dwarf_index_qualify(types->index, *die, name) : NULL;
        type->name = g_string_chunk_insert_const(types->names, whole ?: alias ?: "");
        if (!number_of(die, DW_AT_byte_size, &type->size) && type->kind == DATA_SCALAR)
            type->size = POINTER_SIZE;
    }
    if (type->size > MAX_TYPE_SIZE)
        type->size = 0;
    if (type->kind == DATA_STRUCT && type->is_rust && has_variants(die))
        type->kind = DATA_UNION;
    if (dwarf_hasattr(die, DW_AT_declaration)) {
        type->kind = DATA_OPAQUE;
        type->size = 0;
        type = (name ? dwarf_types_named(types, type->name) : NULL) ?: type;
        g_hash_table_insert(types->by_entry, die->addr, type);
    }
    return type;
}

struct data_type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die)
{
    Dwarf_Die entry = *die;
    const char *alias = NULL;
    return move_to_type(&entry, &alias) ? type_at(types, &entry, alias) : &types->none;
}

struct data_type *dwarf_types_named(struct dwarf_types *types, const char *name)
{
    Dwarf_Die die;
    return dwarf_globals_type(types->globals, name, &die) ? type_at(types, &die, NULL) : NULL;
}

struct data_type *dwarf_types_class_at(struct dwarf_types *types, uint64_t address)
{
    struct split_unit function;
    if (!dwarf_index_function_at(types->index, address, &function))
        return NULL;
    FOR_EACH_ENTRY (child, &function.die) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        struct data_type *self = dwarf_types_of(types, &child);
        return self->kind == DATA_POINTER ? data_type_target(self) : NULL;
    }
    return NULL;
}

struct data_type *data_type_target(struct data_type *type)
{
    if (!type->target)
        type->target = type->die.addr ? dwarf_types_of(type->owner, &type->die) : type;
    return type->target;
}

/* DWARF 2 and 3 give it as an expression, as later versions do for a virtual base. */
static bool member_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
        !dwarf_formudata(&attribute, offset))
        return true;
    if (dwarf_getlocation(&attribute, &steps, &count) || count != 1)
        return false;
    *offset = steps->number;
    return steps->atom == DW_OP_plus_uconst;
}

static void add_members(GArray *members, Dwarf_Die *parent)
{
    int parent_tag = dwarf_tag(parent);
    FOR_EACH_ENTRY (child, parent) {
        int tag = dwarf_tag(&child);
        struct data_member member = {.die = child};
        if (parent_tag == DW_TAG_variant_part) {
            if (tag == DW_TAG_variant)
                add_members(members, &child);
        } else if (tag == DW_TAG_variant_part && parent_tag != DW_TAG_variant) {
            add_members(members, &child);
        } else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
                   !dwarf_hasattr(&child, DW_AT_declaration) &&
                   !dwarf_hasattr(&child, DW_AT_bit_size) &&
                   member_offset(&child, &member.offset)) {
            member.name = dwarf_diename(&child);
            g_array_append_val(members, member);
        }
    }
}

static int compare_members(const void *first, const void *second)
{
    const struct data_member *a = first, *b = second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

const GArray *data_type_members(struct data_type *type)
{
    if (!type->members) {
        type->members = g_array_new(false, false, sizeof(struct data_member));
        if (type->kind == DATA_STRUCT || type->kind == DATA_UNION)
            add_members(type->members, &type->die);
        g_array_sort(type->members, compare_members);
    }
    return type->members;
}

struct data_type *data_type_argument(struct data_type *type, const char *name)
{
    if (!type->die.addr)
        return NULL;
    FOR_EACH_ENTRY (child, &type->die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter &&
            (!name || !g_strcmp0(dwarf_diename(&child), name)))
            return dwarf_types_of(type->owner, &child);
    return NULL;
}
