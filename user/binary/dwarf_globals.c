#include "binary/dwarf_globals.h"

#include <dwarf.h>

#include "base/address_map.h"

#define MAX_NESTING 64
#define THREAD_LOCAL_KEY (UINT64_C(1) << 63)
#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

struct dwarf_globals {
    struct dwarf_index *index;
    GArray *units; /* Dwarf_Die */
    guint units_read;
    struct address_map *variables; /* struct dwarf_global */
    struct address_map *types;     /* Dwarf_Die, by the hash of its qualified name */
};

struct dwarf_globals *dwarf_globals_new(struct dwarf_index *index)
{
    struct dwarf_globals *globals = g_new(struct dwarf_globals, 1);
    *globals = (struct dwarf_globals){index, dwarf_index_units(index),
                                      .variables = address_map_new(sizeof(struct dwarf_global)),
                                      .types = address_map_new(sizeof(Dwarf_Die))};
    return globals;
}

void dwarf_globals_free(struct dwarf_globals *globals)
{
    address_map_free(globals->types);
    address_map_free(globals->variables);
    g_array_unref(globals->units);
    g_free(globals);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * FNV_PRIME;
    return hash;
}

/* False unless the whole variable has one fixed place. */
static bool variable_key(Dwarf_Die *die, uint64_t bias, uint64_t *key)
{
    Dwarf_Attribute location, entry;
    Dwarf_Block block;
    if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &location), &block) || !block.length)
        return false;
    uint8_t first = block.data[0], last = block.data[block.length - 1];
    bool is_indexed = first == DW_OP_addrx || first == DW_OP_GNU_addr_index ||
                      first == DW_OP_constx || first == DW_OP_GNU_const_index;
    bool may_be_thread_local = last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address;
    Dwarf_Op *steps;
    size_t count;
    /* libdw keeps each expression that it decodes, and most are of local variables. */
    if (!(first == DW_OP_addr || is_indexed || may_be_thread_local) ||
        dwarf_getlocation(&location, &steps, &count) || !count ||
        count > 1 + (size_t)may_be_thread_local)
        return false;
    *key = steps->number;
    if (is_indexed) {
        if (dwarf_getlocation_attr(&location, steps, &entry) ||
            (dwarf_formaddr(&entry, key) && dwarf_formudata(&entry, key)))
            return false;
        *key += bias;
    }
    *key |= count == 2 ? THREAD_LOCAL_KEY : 0;
    return true;
}

struct scope {
    uint64_t hash; /* of the qualifiers so far */
    uint64_t bias;
    Dwarf_Die *function; /* or NULL */
    unsigned depth;
};

/* For arm64, gcc gives a thread-local variable no location, so its symbol's name must do. */
static bool name_key(Dwarf_Die *die, const struct scope *scope, uint64_t *key)
{
    if (scope->function || dwarf_hasattr(die, DW_AT_location) ||
        dwarf_hasattr(die, DW_AT_declaration) || dwarf_hasattr(die, DW_AT_const_value))
        return false;
    Dwarf_Attribute linkage;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &linkage))
                           ?: dwarf_diename(die);
    *key = hash_text(FNV_BASIS, name ?: "") | THREAD_LOCAL_KEY;
    return name;
}

static void add_variable(struct dwarf_globals *globals, Dwarf_Die *die, const struct scope *scope)
{
    uint64_t key;
    bool added;
    if (!variable_key(die, scope->bias, &key) && !name_key(die, scope, &key))
        return;
    struct dwarf_global *variable = address_map_insert(globals->variables, key, &added);
    if (added)
        *variable =
            (struct dwarf_global){*die, scope->function ? dwarf_diename(scope->function) : NULL};
}

static void add_type(struct dwarf_globals *globals, Dwarf_Die *die, uint64_t hash)
{
    bool added;
    Dwarf_Die *type = address_map_insert(globals->types, hash, &added);
    if (added)
        *type = *die;
}

static void read_children(struct dwarf_globals *globals, Dwarf_Die *parent, struct scope outer)
{
    Dwarf_Die die;
    if (outer.depth++ > MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        struct scope inner = outer;
        int tag = dwarf_tag(&die);
        bool is_type =
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
        if (tag == DW_TAG_variable) {
            add_variable(globals, &die, &outer);
        } else if (tag == DW_TAG_namespace || (is_type && !outer.function)) {
            const char *name = dwarf_diename(&die);
            uint64_t hash = hash_text(outer.hash, name ?: "(anonymous namespace)");
            if (is_type && name && !dwarf_hasattr(&die, DW_AT_declaration))
                add_type(globals, &die, hash);
            inner.hash = hash_text(hash, "::");
            read_children(globals, &die, inner);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_module ||
                   (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration))) {
            inner.function = tag == DW_TAG_subprogram ? &die : outer.function;
            read_children(globals, &die, inner);
        }
    } while (!dwarf_siblingof(&die, &die));
}

static const void *find(struct dwarf_globals *globals, const struct address_map *map, uint64_t key)
{
    const void *found;
    while (!(found = address_map_find(map, key)) && globals->units_read < globals->units->len) {
        struct split_unit entries = dwarf_index_entries(
            globals->index, &g_array_index(globals->units, Dwarf_Die, globals->units_read++));
        read_children(globals, &entries.die, (struct scope){FNV_BASIS, .bias = entries.bias});
    }
    return found;
}

bool dwarf_globals_variable(struct dwarf_globals *globals, uint64_t address, bool is_thread_local,
                            struct dwarf_global *variable)
{
    const struct dwarf_global *found =
        find(globals, globals->variables, address | (is_thread_local ? THREAD_LOCAL_KEY : 0));
    if (found)
        *variable = *found;
    return found != NULL;
}

bool dwarf_globals_unplaced(struct dwarf_globals *globals, const char *symbol, uint64_t size,
                            struct dwarf_global *variable)
{
    struct dwarf_global found;
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    Dwarf_Word bytes;
    if (!dwarf_globals_variable(globals, hash_text(FNV_BASIS, symbol), true, &found) ||
        !dwarf_formref_die(dwarf_attr_integrate(&found.die, DW_AT_type, &attribute), &type) ||
        dwarf_aggregate_size(&type, &bytes) || bytes != size)
        return false;
    *variable = found;
    return true;
}

bool dwarf_globals_type(struct dwarf_globals *globals, const char *name, Dwarf_Die *type)
{
    const Dwarf_Die *found = find(globals, globals->types, hash_text(FNV_BASIS, name));
    if (found)
        *type = *found;
    return found != NULL;
}
