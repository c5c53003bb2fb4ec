#include "snapshot/python/types.h"

#include <string.h>

#define RECENT_TYPES 256
#define MAX_BASES 64
#define MAX_MEMBERS 1024
#define MAX_BASIC_SIZE (1 << 20)
#define GC_HEADER 16
#define MANAGED_HEADER 16

/* A PyMemberDef, and the two of its types that are references. */
struct member {
    uint64_t name;
    uint32_t type, padding;
    uint64_t offset, flags, documentation;
};
#define MEMBER_OBJECT 6
#define MEMBER_OBJECT_OR_ERROR 16

struct python_types {
    GHashTable *by_address; /* NULL for what proved to be no type */
    struct python_type *recent[RECENT_TYPES];
    struct python_type *keys[64][2]; /* by the size of the indices, and of an entry */
    GPtrArray *all;
    uint32_t auxiliary[AUXILIARY_TYPES];
};

static const struct {
    uint32_t flag;
    enum object_kind kind;
} KINDS_BY_FLAG[] = {
    {IS_LIST, OBJECT_LIST},           {IS_TUPLE, OBJECT_TUPLE}, {IS_DICT, OBJECT_DICT},
    {IS_EXCEPTION, OBJECT_EXCEPTION}, {IS_TYPE, OBJECT_TYPE},
};

/* A subclass has its base's kind, but for data and code: references may follow those. */
static const struct {
    const char *name;
    enum object_kind kind;
} KINDS_BY_NAME[] = {
    {"int", OBJECT_DATA},
    {"float", OBJECT_DATA},
    {"complex", OBJECT_DATA},
    {"bytes", OBJECT_DATA},
    {"str", OBJECT_STR},
    {"code", OBJECT_CODE},
    {"set", OBJECT_SET},
    {"frozenset", OBJECT_SET},
    {"collections.deque", OBJECT_DEQUE},
    {"bytearray", OBJECT_BYTEARRAY},
    {"function", OBJECT_FUNCTION},
    {"cell", OBJECT_CELL},
    {"generator", OBJECT_GENERATOR},
    {"coroutine", OBJECT_COROUTINE},
    {"async_generator", OBJECT_COROUTINE},
    {"frame", OBJECT_FRAME},
    {"traceback", OBJECT_TRACEBACK},
    {"weakref", OBJECT_WEAK_REFERENCE},
    {"weakproxy", OBJECT_WEAK_REFERENCE},
    {"weakcallableproxy", OBJECT_WEAK_REFERENCE},
    {"weakref.ReferenceType", OBJECT_WEAK_REFERENCE},
    {"weakref.ProxyType", OBJECT_WEAK_REFERENCE},
    {"weakref.CallableProxyType", OBJECT_WEAK_REFERENCE},
    {"_thread._local", OBJECT_THREAD_LOCAL},
};

static void free_type(void *pointer)
{
    struct python_type *type = pointer;
    g_clear_pointer(&type->members, g_ptr_array_unref);
    g_free(type);
}

struct python_types *python_types_new(void)
{
    struct python_types *types = g_new0(struct python_types, 1);
    types->by_address = g_hash_table_new(NULL, NULL);
    types->all = g_ptr_array_new_with_free_func(free_type);
    return types;
}

void python_types_free(struct python_types *types)
{
    g_hash_table_unref(types->by_address);
    g_ptr_array_unref(types->all);
    g_free(types);
}

/* `text` has room for MAX_PYTHON_NAME bytes. */
static bool read_c_string(const struct python_heap *python, uint64_t address, char *text)
{
    for (size_t i = 0; i < MAX_PYTHON_NAME; i++)
        if (!address_space_read(python->space, address + i, &text[i], 1) || !text[i])
            return i;
    return false;
}

static struct python_type *add_type(struct python_heap *python, const char *name,
                                    const struct python_type *model)
{
    struct python_type *type = g_memdup2(model, sizeof *model);
    type->id = heap_add_type(python->heap, name, TYPE_PYTHON, (uint64_t)type);
    g_ptr_array_add(python->types->all, type);
    return type;
}

static struct python_type *find_type(struct python_heap *python, uint64_t address, int depth);

static enum object_kind kind_of(struct python_heap *python, const struct python_type *type,
                                const char *name, int depth)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS_BY_FLAG); i++)
        if (type->flags & KINDS_BY_FLAG[i].flag)
            return KINDS_BY_FLAG[i].kind;
    /* A class that the program defines has no dot in its name. */
    if (!(type->flags & IS_HEAP_TYPE) || strchr(name, '.'))
        for (size_t i = 0; i < G_N_ELEMENTS(KINDS_BY_NAME); i++)
            if (!strcmp(name, KINDS_BY_NAME[i].name))
                return KINDS_BY_NAME[i].kind;
    const struct python_type *base =
        find_type(python, python_field(python, type->address, TYPE_BASE_AT), depth + 1);
    return base && base->kind > OBJECT_CODE ? base->kind : OBJECT_PLAIN;
}

static struct python_type *read_type(struct python_heap *python, uint64_t address, int depth)
{
    uint64_t meta = python_field(python, address, PYTHON_OBJECT_TYPE);
    if (meta != python->type_type) {
        const struct python_type *metatype = find_type(python, meta, depth + 1);
        if (!metatype || metatype->kind != OBJECT_TYPE)
            return NULL;
    }
    struct python_type type = {
        .address = address,
        .flags = python_field(python, address, TYPE_FLAGS_AT),
        .basic_size = python_field(python, address, PYTHON_TYPE_SIZE),
        .item_size = python_field(python, address, TYPE_ITEM_SIZE_AT),
        .has_members = python_field(python, address, TYPE_MEMBERS_AT),
        .dict_offset = (int64_t)python_field(python, address, TYPE_DICT_OFFSET_AT),
        .weak_list_offset = (int64_t)python_field(python, address, TYPE_WEAK_LIST_AT),
    };
    char name[MAX_PYTHON_NAME];
    if (!(type.flags & IS_READY) || type.basic_size > MAX_BASIC_SIZE)
        return NULL;
    if (!read_c_string(python, python_field(python, address, TYPE_NAME_AT), name) ||
        !python_is_name(name, ".[], "))
        g_strlcpy(name, "object", sizeof name);
    type.kind = kind_of(python, &type, name, depth);
    if (type.flags & HAS_GC && !python->basic.longer_header)
        type.preheader += GC_HEADER;
    if (type.flags & (HAS_MANAGED_DICT | HAS_MANAGED_WEAK_LIST))
        type.preheader += MANAGED_HEADER;
    return add_type(python, name, &type);
}

/* Without reading it, as most candidates are none. */
static bool may_be_type(const struct python_heap *python, uint64_t address)
{
    const struct loaded_module *module = address_space_module(python->space, address);
    if (module)
        return address >= module->data_start && address < module->data_end;
    const struct heap_block *block = heap_block_at(python->heap, address);
    if (!block)
        return python->heap->unwalked_allocator && !heap_area_at(python->heap, address) &&
               region_at(python->space->regions, address);
    return block->size > python->layout.type_shared_keys &&
           address - block->address <= python_skipped(python, block) + GC_HEADER + MANAGED_HEADER;
}

static struct python_type *find_type(struct python_heap *python, uint64_t address, int depth)
{
    GHashTable *known = python->types->by_address;
    void *type = NULL;
    if (address % 8 || depth > MAX_BASES ||
        g_hash_table_lookup_extended(known, (void *)address, NULL, &type) ||
        !may_be_type(python, address))
        return type;
    g_hash_table_insert(known, (void *)address, NULL); /* which ends a cycle */
    type = read_type(python, address, depth);
    g_hash_table_insert(known, (void *)address, type);
    return type;
}

struct python_type *python_type_at(struct python_heap *python, uint64_t address)
{
    struct python_type **recent = &python->types->recent[address / 32 % RECENT_TYPES];
    if (*recent && (*recent)->address == address)
        return *recent;
    struct python_type *type = address ? find_type(python, address, 0) : NULL;
    if (type)
        *recent = type;
    return type;
}

struct python_type *python_keys_type(struct python_heap *python, const struct dict_entries *entries)
{
    uint64_t indices =
        entries->offset - (python->basic.minor <= 10 ? OLD_KEYS_INDICES_AT : KEYS_INDICES_AT);
    struct python_type **type = &python->types->keys[__builtin_ctzll(indices)][entries->size / 24];
    if (!*type)
        *type = add_type(python, "dict keys",
                         &(struct python_type){.kind = OBJECT_DICT_KEYS, .entries = *entries});
    return *type;
}

uint32_t python_auxiliary_type(struct python_heap *python, enum auxiliary_type which)
{
    static const char *const NAMES[AUXILIARY_TYPES] = {
        "list items", "dict values", "set table", "deque block", "free-listed object",
    };
    uint32_t *id = &python->types->auxiliary[which];
    if (!*id)
        *id = heap_add_type(python->heap, NAMES[which], TYPE_PYTHON, 0);
    return *id;
}

uint32_t python_data_type(struct python_heap *python, struct python_type *type)
{
    if (!type->data_id && type->id) {
        g_autofree char *name = g_strconcat(heap_type(python->heap, type->id)->name, " data", NULL);
        type->data_id = heap_add_type(python->heap, name, TYPE_PYTHON, 0);
    }
    return type->data_id;
}

static void set_member(GPtrArray *members, uint64_t offset, const char *name)
{
    if (offset % 8 || offset / 8 >= MAX_MEMBERS)
        return;
    if (offset / 8 >= members->len)
        g_ptr_array_set_size(members, offset / 8 + 1);
    g_autofree char *text = g_strconcat(".", name, NULL);
    members->pdata[offset / 8] = (void *)g_intern_string(text);
}

/* Those that Python exposes only through functions. */
static void add_computed_members(const struct python_heap *python, struct python_type *type)
{
    const struct object_layout *layout = &python->layout;
    const struct {
        enum object_kind kind;
        uint64_t offset;
        const char *name;
    } rows[] = {
        {type->kind, PYTHON_OBJECT_TYPE, "__class__"},
        {OBJECT_FUNCTION, layout->function_code, "__code__"},
        {OBJECT_FUNCTION, layout->function_defaults, "__defaults__"},
        {OBJECT_FUNCTION, layout->function_defaults + 8, "__kwdefaults__"},
        {OBJECT_EXCEPTION, EXCEPTION_ARGS_AT, "args"},
        {OBJECT_EXCEPTION, layout->exception_traceback, "__traceback__"},
        {OBJECT_EXCEPTION, layout->exception_traceback + 8, "__context__"},
        {OBJECT_EXCEPTION, layout->exception_traceback + 16, "__cause__"},
        {OBJECT_TRACEBACK, TRACEBACK_NEXT_AT, "tb_next"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (rows[i].kind == type->kind)
            set_member(type->members, python->basic.longer_header + rows[i].offset, rows[i].name);
}

static void read_members(const struct python_heap *python, struct python_type *type)
{
    type->members = g_ptr_array_new();
    add_computed_members(python, type);
    uint64_t base = type->address;
    for (int depth = 0, left = MAX_MEMBERS; base && depth < MAX_BASES; depth++) {
        struct member member;
        char name[MAX_PYTHON_NAME];
        for (uint64_t at = python_field(python, base, TYPE_MEMBERS_AT);
             left-- > 0 && address_space_read(python->space, at, &member, sizeof member) &&
             member.name;
             at += sizeof member)
            if ((member.type == MEMBER_OBJECT || member.type == MEMBER_OBJECT_OR_ERROR) &&
                read_c_string(python, member.name, name) && python_is_name(name, ""))
                set_member(type->members, member.offset, name);
        base = python_field(python, base, TYPE_BASE_AT);
    }
}

const char *python_member(struct python_heap *python, struct python_type *type, uint64_t offset)
{
    if (!type->members)
        read_members(python, type);
    return offset / 8 < type->members->len ? type->members->pdata[offset / 8] : NULL;
}

uint32_t python_attribute_names(struct python_heap *python, struct python_type *type)
{
    if (!type->key_names)
        type->key_names = python_key_names(
            python, python_field(python, type->address, python->layout.type_shared_keys));
    return type->key_names;
}
