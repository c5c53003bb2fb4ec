/*
 * What the block graph asks of those who know the program's data: where the roots are, what each
 * block is, and what a pointer is called. Texts name code, never data.
 */
#pragma once

#include "snapshot/model/heap.h"

/* The best first. A block belongs to the first kind that reaches it; later ones share none of it.
 */
enum root_kind {
    ROOT_PYTHON_MODULE,
    ROOT_PYTHON_FRAME,
    ROOT_PROGRAM_DATA,
    ROOT_LIBRARY_DATA,
    ROOT_THREAD,  /* a stack from its pointer up, thread-local storage, or registers */
    ROOT_MAPPING, /* any other memory, and what the kernel keeps */
    ROOT_KINDS,
};

struct root {
    enum root_kind kind;
    uint64_t start, end; /* the memory to scan, aligned to 8; or [0, 8 * count) of `words` */
    uint64_t *words;     /* or NULL; the array of roots frees it */
    const struct loaded_module *module;  /* whose data it is; or NULL */
    const struct stopped_thread *thread; /* whose it is; or NULL */
    /* The first step of every path from it, and that step's shape; NULL has each pointer named. */
    const char *name;
    uint32_t shape;
    bool is_runtimes; /* as in struct recorded_block */
};

/* An array of struct root. */
GArray *roots_new(void);

/* What the first words of a block say of it. It starts zeroed. */
struct block_class {
    uint32_t type;
    /* A weak pointer keeps a block from being lost, but holds it only if nothing else does. */
    uint64_t weak_words; /* a bit for each of the first 64 */
    bool rest_is_weak;
    uint8_t references; /* a Python object's own count; 0 from UINT8_MAX on, or if not known */
};

#define CLASSIFIED_WORDS 64

/* A shape is what the path so far says of a block, as a namer's own number; 0 for nothing. */
#define SHAPE_IS_PYTHONS (UINT32_C(1) << 31)

/* Stands for any place in a block but the start of one of its first words. */
#define FAR_WORD 7

static inline unsigned pointed_word(const struct heap_block *block, uint64_t address)
{
    uint64_t offset = address - block->address;
    return offset % 8 ? FAR_WORD : MIN(offset / 8, FAR_WORD);
}

/* The pointer by which the best path enters `to`. */
struct reference {
    const struct root *root;       /* it lies in this, */
    const struct heap_block *from; /* or else in this */
    uint32_t shape;                /* of `from` */
    uint64_t offset;               /* of the pointer, in either */
    const struct heap_block *to;
    unsigned to_word; /* of `to`, that it points at; see pointed_word() */
    /* Roughly, of all that the path, or its whole root, leads to: what a good name is worth. */
    uint64_t bytes;
};

/* It starts zeroed. */
struct path_step {
    /*
     * What the path gains, as "->next", ".name", "[i]" or "[key]"; from a root, its whole name.
     * NULL inside a container, and where there is no name: `to` then counts with `from`.
     * Equal texts are one pointer, by g_intern_string().
     */
    const char *text;
    const char *label; /* the reference's type, interned too; NULL for that of `to` */
    uint32_t shape;    /* of `to` */
    uint32_t type;     /* for `to`, if it has none */
    /* Of the pointer, in what `text` names. The pointers of one container count as one. */
    uint64_t inner_offset;
};
