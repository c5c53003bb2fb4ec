#include "collect/ledgers/arenas.h"

#include "base/address_map.h"

struct arena {
    uint64_t id;
    struct arena *parent; /* or NULL */
    GHashTable *children; /* a set */
    struct address_map *blocks;
};

struct arenas {
    GHashTable *by_id;
    struct address_map *owners; /* from a block to its struct arena * */
    GHashTable *defaults;       /* from a thread to its struct arena * */
};

static void free_arena(void *pointer)
{
    struct arena *arena = pointer;
    g_hash_table_unref(arena->children);
    address_map_free(arena->blocks);
    g_free(arena);
}

struct arenas *arenas_new(void)
{
    struct arenas *arenas = g_new(struct arenas, 1);
    *arenas = (struct arenas){
        .by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_arena),
        .owners = address_map_new_for_blocks(sizeof(struct arena *)),
        .defaults = g_hash_table_new(NULL, NULL),
    };
    return arenas;
}

void arenas_free(struct arenas *arenas)
{
    g_hash_table_unref(arenas->by_id);
    address_map_free(arenas->owners);
    g_hash_table_unref(arenas->defaults);
    g_free(arenas);
}

/* Arenas from before an attach or a fork are first met in use. */
static struct arena *get_arena(struct arenas *arenas, uint64_t id)
{
    struct arena *arena = id ? g_hash_table_lookup(arenas->by_id, &id) : NULL;
    if (arena || !id)
        return arena;
    arena = g_new(struct arena, 1);
    *arena = (struct arena){id, NULL, g_hash_table_new(NULL, NULL), address_map_new_for_blocks(0)};
    g_hash_table_insert(arenas->by_id, &arena->id, arena);
    return arena;
}

void arenas_remove_block(struct arenas *arenas, uint64_t address)
{
    struct arena *owner;
    if (address_map_take(arenas->owners, address, (void *)&owner))
        address_map_take(owner->blocks, address, NULL);
}

void arenas_add_block(struct arenas *arenas, uint64_t arena, uint64_t address)
{
    arenas_remove_block(arenas, address);
    struct arena *owner = get_arena(arenas, arena);
    bool added;
    if (!owner)
        return;
    *(struct arena **)address_map_insert(arenas->owners, address, &added) = owner;
    address_map_insert(owner->blocks, address, &added);
}

uint64_t arenas_choose(const struct arenas *arenas, const struct call *call)
{
    const uint64_t *values = call->values;
    struct arena **owner = values[VALUE_ADDRESS] == values[VALUE_OLD_ADDRESS]
                               ? address_map_find(arenas->owners, values[VALUE_ADDRESS])
                               : NULL;
    if (owner) /* a block that is resized in place stays where it is */
        return (*owner)->id;
    if (values[VALUE_ARENA])
        return values[VALUE_ARENA];
    const struct arena *chosen =
        g_hash_table_lookup(arenas->defaults, GUINT_TO_POINTER(call->thread));
    return chosen ? chosen->id : 0;
}

static void set_parent(struct arena *arena, struct arena *parent)
{
    /* The program's word is not trusted to make no cycle. */
    for (const struct arena *above = parent; above; above = above->parent)
        if (above == arena)
            return;
    if (arena->parent)
        g_hash_table_remove(arena->parent->children, arena);
    arena->parent = parent;
    if (parent)
        g_hash_table_add(parent->children, arena);
}

static gboolean has_value(G_GNUC_UNUSED void *key, void *value, void *wanted)
{
    return value == wanted;
}

/* Ends an arena and those inside it. Their blocks go to `released`, if that is given. */
static void end_arena(struct arenas *arenas, uint64_t id, GArray *released)
{
    struct arena *first = get_arena(arenas, id);
    set_parent(first, NULL);
    g_autoptr(GPtrArray) ending = g_ptr_array_new();
    g_ptr_array_add(ending, first);
    for (guint i = 0; i < ending->len; i++) {
        struct arena *arena = ending->pdata[i];
        GHashTableIter children;
        g_hash_table_iter_init(&children, arena->children);
        for (void *child; g_hash_table_iter_next(&children, &child, NULL);)
            g_ptr_array_add(ending, child);
        size_t position = 0;
        for (uint64_t address; address_map_next(arena->blocks, &position, &address);) {
            address_map_take(arenas->owners, address, NULL);
            if (released)
                g_array_append_val(released, address);
        }
        g_hash_table_foreach_remove(arenas->defaults, has_value, arena);
        g_hash_table_remove(arenas->by_id, &arena->id);
    }
}

void arenas_change(struct arenas *arenas, const struct call *call, GArray *released)
{
    uint64_t id = call->values[VALUE_ARENA];
    if (!id || call_failed(call))
        return;
    switch (*(const enum arena_change *)call->probe->detail) {
    case ARENA_CREATE: /* the last one at this address may have ended unseen, with its thread */
    case ARENA_DELETE:
        end_arena(arenas, id, NULL);
        break;
    case ARENA_NEST: {
        struct arena *parent = get_arena(arenas, call->values[VALUE_PARENT_ARENA]);
        const struct arena *before = get_arena(arenas, id)->parent;
        if (before && before != parent) /* likewise */
            end_arena(arenas, id, NULL);
        set_parent(get_arena(arenas, id), get_arena(arenas, call->values[VALUE_PARENT_ARENA]));
        break;
    }
    case ARENA_SET_DEFAULT:
        g_hash_table_insert(arenas->defaults, GUINT_TO_POINTER(call->thread),
                            get_arena(arenas, id));
        break;
    case ARENA_DESTROY:
        end_arena(arenas, id, released);
        break;
    }
}
