/* What the parts of the glibc walker share. The layouts are those of 64-bit glibc since 2.27. */
#pragma once

#include "abi/control.h"
#include "base/numbers.h"
#include "machine/constants.h"
#include "snapshot/model/heap.h"

/* malloc takes whole pages. The smallest size serves for all, as it divides the others. */
#define MIN_PAGE_FLOOR(address) align_down(address, MIN_PAGE_BYTES)
#define MIN_PAGE_CEILING(address) align_up(address, MIN_PAGE_BYTES)

/* A chunk starts with the size of a free predecessor, and then its own size and flags. */
#define CHUNK_HEADER UINT64_C(16)
#define CHUNK_ALIGNMENT UINT64_C(16)
#define MIN_CHUNK UINT64_C(32)
#define PREV_INUSE UINT64_C(1)
#define IS_MMAPPED UINT64_C(2)
#define NON_MAIN_ARENA UINT64_C(4)
#define CHUNK_FLAGS UINT64_C(7)
/* A block may use the first word of the next chunk. */
#define CHUNK_OVERHEAD UINT64_C(8)

#define FASTBINS 10
#define SMALL_TCACHE_BINS 64
#define MAX_TCACHE_BINS 76
#define MIN_TCACHE_CHUNK 0x250

struct arena {
    uint64_t address, end; /* of struct malloc_state; 0 if a core file lacks it */
    uint32_t number;       /* from 1 */
    bool is_main;
    bool is_contiguous;
    uint64_t top, system_bytes;
    uint64_t sbrk_base; /* where a main arena's memory starts; 0 if not known */
    uint64_t fastbins[FASTBINS];
};

struct walk {
    struct heap *heap;
    struct address_space *space;
    struct memory_reader reader;
    GArray *arenas; /* struct arena */
    /* From struct malloc_par. */
    bool has_parameters;
    uint64_t mapped_count, mapped_bytes;
    /* Blocks that are as large as a thread's cache, by address. */
    GArray *possible_tcaches;
    /* How many more chunks may be tried in searches, which hostile memory could make endless. */
    uint64_t search_budget;
};

/* Of a running process, an inconsistency is only a change between two reads. */
#define NOTE_DAMAGE(walk, ...) \
    ((walk)->space->is_running ? (void)0 : heap_note_damage((walk)->heap, __VA_ARGS__))

/* How far from `start` memory is mapped without a hole, up to `limit`. */
uint64_t mapped_end(const struct address_space *space, uint64_t start, uint64_t limit);
/* struct address_span: whole pages of anonymous memory that lie in none of the sorted areas. */
GArray *unclaimed_memory(const struct walk *walk);

/* The steps, in their order. Those from `free_lists_remove` on need a sorted heap. */
void arenas_find(struct walk *walk);
/* Adds every chunk that is marked as in use, which those in fastbins and tcaches are too. */
void chunks_walk(struct walk *walk);
void free_lists_remove(struct walk *walk);
void mapped_chunks_find(struct walk *walk);

bool is_size_of_tcache(uint64_t chunk_size);
/* The name of what serves malloc() in place of glibc; or NULL. */
const char *other_allocator(const struct walk *walk);
