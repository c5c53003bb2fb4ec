/* Reads CPython's strings, tuples, dictionaries and code, for the files of this folder. */
#pragma once

#include "snapshot/model/references.h"
#include "snapshot/python/layout.h"

#define MAX_PYTHON_NAME 200

struct python_heap {
    struct heap *heap;
    struct address_space *space;
    struct python_layout basic;
    struct object_layout layout;
    const struct loaded_module *module; /* if it has nothing but Python in it; or NULL */
    GArray *interpreters;               /* uint64_t, the oldest first */
    uint64_t type_type;
    uint32_t debug_header; /* what the debug hooks put before each block, in bytes */
    bool has_own_allocator;
    struct python_types *types;
    GArray *used_words;
    GHashTable *running_frames; /* up to 3.10, the frame objects that are roots */

    const char *index_step, *key_step, *keys_step; /* interned */
    GHashTable *attributes; /* a key's address -> its step; see python_attribute() */
    GHashTable *name_lists; /* the address of code or of keys -> a place in `names` */
    /* Lists of steps: each is a count, and then as many interned texts or NULL. The first is empty.
     */
    GPtrArray *names;
};

/* With no interpreter yet. */
struct python_heap *python_heap_new(struct heap *heap, const struct python_layout *basic);

/* The bytes before a block's contents. What is passed on to malloc goes through the hooks twice. */
static inline uint64_t python_skipped(const struct python_heap *python,
                                      const struct heap_block *block)
{
    return python->debug_header << (python->has_own_allocator && block->origin != ORIGIN_PYTHON);
}

/* The word at an offset from layout.h. */
static inline uint64_t python_field(const struct python_heap *python, uint64_t object,
                                    uint64_t offset)
{
    return address_space_word(python->space, object + python->basic.longer_header + offset);
}

/* Those of the object's type. */
uint64_t python_flags(const struct python_heap *python, uint64_t object);

/* A str's text in UTF-8, to be freed. NULL if it is no str, or has over `most` characters. */
char *python_text(const struct python_heap *python, uint64_t str, size_t most);
/* Whether it has only letters, digits, '_' and the characters of `others`, and no digit first. */
bool python_is_name(const char *text, const char *others);
/*
 * ".name", interned, for a key of a namespace. NULL unless it is an identifier that Python has
 * interned, as it does with those in code and not with keys that a program reads or computes.
 */
const char *python_attribute(struct python_heap *python, uint64_t key);

/* The entries of a keys object. Each ends in a key and a value. */
struct dict_entries {
    uint64_t offset, size, count;
};

#define KEYS_HEADER_WORDS 5

/* False if the words are no keys object's header. */
bool python_parse_keys(const struct python_heap *python, const uint64_t *words,
                       struct dict_entries *entries);

struct dict_item {
    uint64_t key, value;
};

/* The first `most` items (struct dict_item) of a dictionary whose keys are its own. */
GArray *python_dict_items(const struct python_heap *python, uint64_t dict, size_t most);

/* These give a list in `names`: ".name" for each key, or ".function():name" for each variable. */
uint32_t python_key_names(struct python_heap *python, uint64_t keys);
uint32_t python_local_names(struct python_heap *python, uint64_t code);
/* The same with ".name" for each free variable. */
uint32_t python_closure_names(struct python_heap *python, uint64_t code);

static inline uint32_t python_name_count(const struct python_heap *python, uint32_t list)
{
    return GPOINTER_TO_UINT(python->names->pdata[list]);
}

/* The place in `names` of a list's member; 0, which holds NULL, if there is none. */
static inline uint32_t python_name_place(const struct python_heap *python, uint32_t list,
                                         uint64_t index)
{
    return index < python_name_count(python, list) ? list + 1 + index : 0;
}
