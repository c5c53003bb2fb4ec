#include "snapshot/native/vtables.h"

#include <string.h>

#include "base/address_map.h"
#include "binary/demangle.h"
#include "snapshot/native/file_symbols.h"
#include "snapshot/native/type_name.h"

#define FILTER_SHIFT 18
#define FILTER_BITS 65536
#define MAX_MANGLED_LENGTH 65536

/* What the Itanium C++ ABI puts around the address that an object holds. */
struct vtable_head {
    uint64_t offset_to_top, type_info, first_function;
};
#define HEAD_OFFSET offsetof(struct vtable_head, first_function)

struct vtables {
    struct heap *heap;
    struct address_map *types; /* uint32_t, for each word in a module that has been asked about */
    GPtrArray *by_type;
    uint64_t filter[FILTER_BITS / 64]; /* set where a module may lie */
};

static void free_vtable(void *pointer)
{
    struct vtable *vtable = pointer;
    if (vtable)
        g_free(vtable->class_name);
    g_free(vtable);
}

struct vtables *vtables_new(struct heap *heap)
{
    struct vtables *vtables = g_new0(struct vtables, 1);
    vtables->heap = heap;
    vtables->types = address_map_new(sizeof(uint32_t));
    vtables->by_type = g_ptr_array_new_with_free_func(free_vtable);
    FOR_EACH_IN (const struct loaded_module, module, heap->space->modules) {
        uint64_t first = module->start >> FILTER_SHIFT, last = module->end >> FILTER_SHIFT;
        for (uint64_t bit = first; bit <= MIN(last, first + FILTER_BITS); bit++)
            vtables->filter[bit % FILTER_BITS / 64] |= UINT64_C(1) << bit % 64;
    }
    return vtables;
}

void vtables_free(struct vtables *vtables)
{
    g_ptr_array_unref(vtables->by_type);
    address_map_free(vtables->types);
    g_free(vtables);
}

/* It is read from the module's file, so it cannot be the program's data. */
static const char *name_in_type_info(struct address_space *space, uint64_t type_info)
{
    if (!address_space_module(space, type_info))
        return NULL;
    uint64_t address = address_space_word(space, type_info + 8);
    const struct loaded_module *module = address_space_module(space, address);
    size_t available;
    const char *name =
        module ? (const char *)elf_file_bytes(module->file->elf, address - module->bias, &available)
               : NULL;
    if (!name || !memchr(name, 0, MIN(available, MAX_MANGLED_LENGTH)))
        return NULL;
    return name + (*name == '*'); /* which marks a class that is local to its unit */
}

/* A type_info is itself an object, of one of the ABI's classes. */
static const char *name_by_rtti(struct address_space *space, uint64_t type_info)
{
    const char *name = name_in_type_info(space, type_info);
    if (!name)
        return NULL;
    uint64_t vtable = address_space_word(space, type_info);
    const char *kind = name_in_type_info(space, address_space_word(space, vtable - 8));
    return kind && g_str_has_prefix(kind, "N10__cxxabiv1") ? name : NULL;
}

static const char *name_by_symbol(const struct loaded_module *module, uint64_t address)
{
    const struct elf_function *symbol =
        file_symbol_at(module->file, SYMBOL_VARIABLE, address - module->bias);
    return symbol && g_str_has_prefix(symbol->name, "_ZTV") ? symbol->name + strlen("_ZTV") : NULL;
}

static uint32_t identify(struct vtables *vtables, const struct loaded_module *module,
                         uint64_t address)
{
    static const char PREFIX[] = "vtable for ";
    struct address_space *space = vtables->heap->space;
    struct vtable_head head;
    if (!address_space_read(space, address - HEAD_OFFSET, &head, sizeof head) || head.offset_to_top)
        return 0;
    const char *mangled = NULL;
    if (head.type_info)
        mangled = name_by_rtti(space, head.type_info);
    else if (code_range_at(space->code, head.first_function))
        mangled = name_by_symbol(module, address);
    if (!mangled)
        return 0;
    g_autofree char *symbol = g_strconcat("_ZTV", mangled, NULL);
    g_autofree char *demangled = name_demangle(symbol);
    if (!g_str_has_prefix(demangled, PREFIX))
        return 0;
    const char *name = demangled + strlen(PREFIX);
    const char *label = type_name_payload(name);
    uint32_t type = heap_add_type(vtables->heap, label, TYPE_NATIVE, 0);
    if (type) {
        g_autofree char *step = g_strdup_printf("->(%s)", label);
        struct vtable vtable = {
            address, module, g_strdup(name),
            .step = type_name_is_librarys(label, false) ? NULL : g_intern_string(step)};
        g_ptr_array_set_size(vtables->by_type, MAX(vtables->by_type->len, type + 1));
        vtables->by_type->pdata[type] = g_memdup2(&vtable, sizeof vtable);
    }
    return type;
}

uint32_t vtables_type_of(struct vtables *vtables, uint64_t word)
{
    uint64_t bit = (word >> FILTER_SHIFT) % FILTER_BITS;
    if (word % 8 || !(vtables->filter[bit / 64] >> bit % 64 & 1))
        return 0;
    const uint32_t *known = address_map_find(vtables->types, word);
    if (known)
        return *known;
    const struct loaded_module *module = address_space_module(vtables->heap->space, word);
    if (!module)
        return 0;
    bool added;
    uint32_t type = identify(vtables, module, word);
    *(uint32_t *)address_map_insert(vtables->types, word, &added) = type;
    return type;
}

struct vtable *vtables_find(const struct vtables *vtables, uint32_t type)
{
    return type < vtables->by_type->len ? vtables->by_type->pdata[type] : NULL;
}
