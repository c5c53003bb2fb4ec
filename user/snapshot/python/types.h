/* The Python types of one snapshot. Each is validated and read once, when it is first met. */
#pragma once

#include "snapshot/python/objects.h"

enum object_kind {
    OBJECT_PLAIN,
    OBJECT_DATA, /* a number or bytes, whose words are no pointers */
    OBJECT_STR,
    OBJECT_CODE,
    OBJECT_LIST,
    OBJECT_TUPLE,
    OBJECT_DICT,
    OBJECT_SET,
    OBJECT_DEQUE,
    OBJECT_BYTEARRAY,
    OBJECT_TYPE,
    OBJECT_FUNCTION,
    OBJECT_CELL,
    OBJECT_GENERATOR,
    OBJECT_COROUTINE, /* or an asynchronous generator */
    OBJECT_FRAME,
    OBJECT_EXCEPTION,
    OBJECT_TRACEBACK,
    OBJECT_WEAK_REFERENCE,
    OBJECT_THREAD_LOCAL,
    OBJECT_DICT_KEYS, /* no object; `entries` says where those are */
};

struct python_type {
    uint64_t address, flags, basic_size, item_size;
    int64_t dict_offset, weak_list_offset;
    bool has_members; /* of its own */
    uint32_t id;      /* in the heap */
    enum object_kind kind;
    uint32_t preheader; /* the bytes of the managed pointers and the GC's links, before an object */
    struct dict_entries entries;

    GPtrArray *members; /* see python_member() */
    uint32_t data_id;   /* see python_data_type() */
    uint32_t key_names; /* a list in `names`, or 0 until it is needed */
};

/* Blocks that belong to an object, or to none. */
enum auxiliary_type {
    AUXILIARY_LIST_ITEMS,
    AUXILIARY_DICT_VALUES,
    AUXILIARY_SET_TABLE,
    AUXILIARY_DEQUE_BLOCK,
    AUXILIARY_FREE_LISTED,
    AUXILIARY_TYPES,
};

struct python_types *python_types_new(void);
void python_types_free(struct python_types *types);

/* NULL if no type is at `address`. The heap is sorted. */
struct python_type *python_type_at(struct python_heap *python, uint64_t address);
struct python_type *python_keys_type(struct python_heap *python,
                                     const struct dict_entries *entries);
uint32_t python_auxiliary_type(struct python_heap *python, enum auxiliary_type which);
/* For native blocks that belong to its objects, as "numpy.ndarray data". */
uint32_t python_data_type(struct python_heap *python, struct python_type *type);

static inline uint64_t python_object_offset(const struct python_heap *python,
                                            const struct python_type *type,
                                            const struct heap_block *block)
{
    return python_skipped(python, block) + type->preheader;
}

/* NULL unless the heap's type `id` is that of objects or of keys. */
static inline struct python_type *python_type_of(const struct python_heap *python, uint32_t id)
{
    const struct heap_type *type = heap_type(python->heap, id);
    return type->language == TYPE_PYTHON ? (struct python_type *)type->detail : NULL;
}

/* ".name", interned, for the slot or C member at an offset from the object's start; or NULL. */
const char *python_member(struct python_heap *python, struct python_type *type, uint64_t offset);
/* The list in `names` for the keys that a class shares with its instances. */
uint32_t python_attribute_names(struct python_heap *python, struct python_type *type);
