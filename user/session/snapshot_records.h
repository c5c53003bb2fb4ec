/*
 * The results of one heap snapshot: a RECORD_HEAP_SNAPSHOT, and then the records that belong to it,
 * up to the next. They may come after the image's end. None holds any of the program's data.
 * Every enum here is stored: add values, never renumber.
 */
#pragma once

#include <stdint.h>

/* A key of RECORD_INFO, and its values. It is absent where no snapshot was to be taken. */
#define INFO_SNAPSHOTS "snapshots"
#define SNAPSHOTS_ON "on"
#define SNAPSHOTS_ONLY "only" /* and no events were recorded */

enum snapshot_trigger {
    SNAPSHOT_AT_EXIT,
    SNAPSHOT_BEFORE_CLEANUP, /* at Python's shutdown, or before the exit handlers */
    SNAPSHOT_AT_DETACH,      /* recording ended, and the process ran on */
    SNAPSHOT_PERIODIC,
    SNAPSHOT_REQUESTED,
    SNAPSHOT_OF_CORE,
    SNAPSHOT_INTERIM, /* of a running process, only for the holders of recorded blocks */
};

/* What it means that no pointer to a block was found. */
enum loss_certainty {
    LOSS_CERTAIN,
    LOSS_UNCERTAIN,  /* pointers may be hidden, or some memory could not be read */
    LOSS_NOT_JUDGED, /* the process was not stopped, so no block is called lost */
};

struct heap_snapshot_record {
    uint32_t image;
    uint32_t trigger;   /* enum snapshot_trigger */
    uint32_t certainty; /* enum loss_certainty */
    /* 1 if an allocator has no walker, and not all of its blocks were recorded. */
    uint32_t lacks_blocks;
    uint64_t time;            /* of the session, when the memory was as described */
    uint64_t pause, duration; /* of the process, and of the whole work; in nanoseconds */
    uint64_t blocks, bytes;   /* in use on the host's heap, lost ones too */
    const char *doubt;        /* why losses are not certain, to follow "as"; or empty */
};

#define UNNAMED_MAPPING "[mapping]" /* the step of a root */

/*
 * A named reference, or all that have the same path, such as the elements of a list. Holders are
 * numbered from 1 in their snapshot, parents first. A path is the steps from a root, joined.
 */
struct holder_record {
    uint32_t parent;        /* 0 for a root */
    uint32_t ledger, stack; /* that allocated most of its recorded bytes; or 0 */
    const char *step;       /* "server", "->seen_ids", ".failures", "[i]", "[key]" */
    const char *type;       /* of most of what it refers to; or empty */
    uint64_t count;         /* of the references; a container is one */
    /* Whose best path leads through it. Each block has one such path, so siblings add up. */
    uint64_t reached_blocks, reached_bytes;
    uint64_t retained_bytes; /* that no other path leads to */
};

enum reachability {
    REACHABLE,
    LOST_DIRECTLY,
    LOST_INDIRECTLY, /* only other lost blocks point to it */
};

/*
 * The blocks of one stack that have one holder, or are lost in one way. Those with no recorded
 * stack are listed only if lost, by size. Lost blocks add up exactly where the allocator has a
 * walker, and none is listed in two layers.
 */
struct held_record {
    uint32_t ledger, stack; /* both 0 if they were not recorded */
    uint32_t state;         /* enum reachability */
    uint32_t holder;        /* 0 if lost, or held by a root too small to be named */
    uint32_t is_estimated;  /* the stack is known for only a sample of them */
    uint64_t size;          /* of each that was not recorded; 0 if they differ */
    uint64_t count, bytes;
    /* If lost indirectly: of the directly lost blocks that lead to them. 0 if not recorded. */
    uint32_t cause_ledger, cause_stack;
};

/* The blocks in use that have one type or, with none, one size. */
struct contents_record {
    const char *type; /* or empty */
    uint64_t size;    /* without a type; 0 for all that are left over */
    uint64_t count, bytes;
};

enum resident_kind {
    RESIDENT_LIVE_BLOCKS,
    RESIDENT_ALLOCATOR_OVERHEAD,
    RESIDENT_ALLOCATOR_FREE,
    RESIDENT_THREAD_STACKS,
    RESIDENT_STATIC_DATA,
    RESIDENT_OTHER_MAPPINGS,
    RESIDENT_SHARED_MEMORY,
    RESIDENT_FILES,
    RESIDENT_KINDS,
};

/* What RSS consists of, less memtrace's own. The snapshot of a core file has none. */
struct resident_record {
    uint64_t bytes[RESIDENT_KINDS];
    uint32_t is_estimated; /* the first three kinds, as an allocator has no walker */
    uint32_t stacks;       /* how many thread stacks there are */
    uint64_t swap;
    uint64_t huge;        /* the part of RSS that is in transparent huge pages */
    uint64_t huge_zeros;  /* the part of that whose small pages hold only zeros, by a sample */
    uint64_t unrecorded;  /* the part of the other mappings that is in no recorded mapping */
    uint64_t file_copies; /* the part of the files that the process has written to privately */
};

/* The recorded live blocks of one stack, in the host's memory. Samples count by weight. */
struct resident_blocks_record {
    uint32_t ledger, stack;
    uint64_t bytes;
    uint64_t resident; /* in memory or in swap */
};

enum walked_allocator {
    ALLOCATOR_GLIBC,
    ALLOCATOR_PYMALLOC,
    WALKED_ALLOCATORS,
};

/* The resident free memory of one allocator. The records of what pins it follow. */
struct free_memory_record {
    uint32_t allocator; /* enum walked_allocator */
    uint32_t arenas;    /* that have a page or more of it */
    uint64_t bytes;
    /* These parts of it overlap. */
    uint64_t in_whole_pages; /* that hold no block */
    uint64_t at_top;         /* above the last block of a heap */
    uint64_t in_first_arena;
    uint64_t at_first_top; /* both of the last two */
};

/* Live blocks that border on free memory, by stack, or else by type, or else by size. */
struct pin_record {
    uint32_t ledger, stack; /* both 0 if they were not recorded */
    uint32_t is_estimated;
    const char *type; /* or empty */
    uint64_t size;    /* of each, if they have neither stack nor type */
    uint64_t count, bytes;
    uint64_t pinned; /* the resident free bytes next to them */
};
