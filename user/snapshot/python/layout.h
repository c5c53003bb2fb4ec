/*
 * Where CPython keeps what a snapshot needs beyond abi/python_layout.h, in 64-bit builds. The
 * offsets in an object leave out the longer header of a free-threaded build.
 * tests/programs/python/layout.c compares them with each version's headers.
 */
#pragma once

#include "abi/python_layout.h"

/* Alike in all versions. */
#define TYPE_NAME_AT 24
#define TYPE_ITEM_SIZE_AT 40
#define TYPE_FLAGS_AT 168
#define TYPE_WEAK_LIST_AT 208
#define TYPE_MEMBERS_AT 240
#define TYPE_BASE_AT 256
#define TYPE_DICT_OFFSET_AT 288
#define MODULE_DICT_AT 16
#define MODULE_DEFINITION_AT 24
#define MODULE_STATE_AT 32
#define DEFINITION_STATE_SIZE_AT 56
#define LIST_ITEMS_AT 24
#define DICT_KEYS_AT 32
#define DICT_VALUES_AT 40
#define SET_MASK_AT 32
#define SET_TABLE_AT 40
#define SET_SMALL_TABLE_AT 64
#define SET_SMALL_TABLE_END 192
#define CELL_CONTENT_AT 16
#define BYTEARRAY_BYTES_AT 32
#define EXCEPTION_ARGS_AT 24
#define EXCEPTION_FLAG_AFTER_TRACEBACK 24
#define TRACEBACK_NEXT_AT 16
#define WEAK_OBJECT_AT 16
#define WEAK_PREVIOUS_AT 40
#define WEAK_NEXT_AT 48
/* No header has these. A deque's block has a link at each end of its items. */
#define DEQUE_LEFT_AT 24
#define DEQUE_RIGHT_AT 32
#define DEQUE_LEFT_INDEX_AT 40
#define DEQUE_RIGHT_INDEX_AT 48
#define DEQUE_SPARE_BLOCKS_AT 80 /* from 3.11 */
#define DEQUE_SPARE_BLOCKS 16
#define DEQUE_BLOCK_ITEMS 64
#define THREAD_LOCAL_ARGUMENTS_END 40

/* Up to 3.10, a frame is an object. */
#define OLD_FRAME_STACK_AT 64
#define OLD_FRAME_TOP_AT 72         /* in 3.9 */
#define OLD_FRAME_DEPTH_AT 80       /* in 3.10 */
#define OLD_FRAME_IS_RUNNING_AT 116 /* in 3.9 */
#define OLD_CODE_FREE_NAMES_AT 80
#define OLD_CODE_CELL_NAMES_AT 88
#define OLD_KEYS_INDICES_AT 40
/* From 3.11. */
#define FRAME_OBJECT_FRAME_AT 24
#define FRAME_TOP_AT 64 /* a count of words, and from 3.14 a pointer */
#define GENERATOR_STATE_BEFORE_FRAME 5
#define GENERATOR_ORIGIN_BEFORE_FRAME 16
#define GENERATOR_RUNNING 0
#define GENERATOR_CLEARED 4
#define KEYS_INDICES_AT 32

#define MIN_IMMORTAL_COUNT (UINT32_C(1) << 31)
/* In the second and third words of a free-threaded build's header. */
#define COUNT_IS_DEFERRED (UINT64_C(1) << 30)
#define SHARED_COUNT_SHIFT 2

#define STR_WIDTH(state) ((state) >> 2 & 7)
#define STR_IS_INTERNED 3
#define STR_IS_COMPACT 0x20
#define STR_IS_ASCII 0x40
#define REFERENCE_TAGS UINT64_C(3) /* in a frame, from 3.14 */

#define HAS_INLINE_VALUES (1u << 2) /* from 3.13 */
#define HAS_MANAGED_WEAK_LIST (1u << 3)
#define HAS_MANAGED_DICT (1u << 4)
#define IS_HEAP_TYPE (1u << 9)
#define IS_READY (1u << 12)
#define HAS_GC (1u << 14)
#define IS_LIST (1u << 25)
#define IS_TUPLE (1u << 26)
#define IS_STR (1u << 28)
#define IS_DICT (1u << 29)
#define IS_EXCEPTION (1u << 30)
#define IS_TYPE (1u << 31)

struct object_layout {
    /* From 3.13, where _PyRuntime's table has the first two. */
    uint16_t interpreter_threads, interpreter_modules;
    uint16_t type_shared_keys;
    uint8_t tuple_items;
    uint8_t exception_traceback; /* its context and cause follow */
    uint8_t function_code, function_globals;
    uint8_t function_defaults;                 /* its keyword defaults and closure follow */
    uint8_t code_local_names, code_free_count; /* the second from 3.11 */
    uint16_t frame_globals, frame_locals;
    uint8_t generator_frame, frame_object_data; /* from 3.11 */
};

/* From OLDEST_PYTHON on. */
static const struct object_layout OBJECT_LAYOUTS[] = {
    {8, 856, 864, 24, 32, 16, 24, 32, 72, 0, 48, 360, 0, 0},
    {8, 856, 872, 24, 32, 48, 16, 56, 72, 0, 48, 352, 0, 0},
    {16, 888, 872, 24, 40, 48, 16, 56, 96, 92, 8, 72, 80, 48},
    {72, 944, 880, 24, 40, 48, 16, 56, 96, 88, 24, 72, 72, 48},
    {PYTHON_TABLE_THREADS, 88, 880, 24, 40, 48, 16, 56, 96, 88, 24, 72, 72, 64},
    {PYTHON_TABLE_THREADS, 96, 880, 32, 40, 48, 16, 56, 96, 88, 24, 80, 72, 72},
};

_Static_assert(sizeof OBJECT_LAYOUTS / sizeof *OBJECT_LAYOUTS == NEWEST_PYTHON - OLDEST_PYTHON + 1,
               "each version needs a row");

/* pymalloc's structures. */
struct pymalloc_arena {
    uint64_t address;     /* 0 if the entry is not in use */
    uint64_t unused_pool; /* the first that was never used */
    uint32_t free_pools, pools;
    uint64_t first_free_pool, next, previous;
};

struct pymalloc_pool {
    uint32_t used, padding;
    uint64_t first_free, next, previous;
    uint32_t arena, size_class;
    uint32_t unused_offset, last_offset; /* of the first block never used, and of the last */
};

/* From 3.12, in an interpreter's allocator state. The table's length follows. */
#define PYMALLOC_TABLE_AT 512

/* mimalloc's, in a free-threaded build. A segment is cut into slices, and a page has one or more.
 */
#define MIMALLOC_SEGMENT_BYTES (UINT64_C(1) << 25)
#define MIMALLOC_SLICE_BYTES (UINT64_C(1) << 16)

struct mimalloc_segment {
    uint64_t unread[26];
    uint64_t used_pages, cookie, slices, own_slices, kind, listed_slices, thread;
    /* A struct mimalloc_page follows for each listed slice. */
};

struct mimalloc_page {
    uint32_t slices, offset;
    uint16_t flags, capacity; /* the blocks that were ever used, or are on a free list */
    uint32_t unread;
    uint64_t first_free;
    uint32_t used, block_size; /* the second is 0 in a free page */
    uint64_t first_freed_here, first_freed_elsewhere;
    uint64_t also_unread[6];
};
