/*
 * What the collector shares with the trapper, the code in a traced process that catches its loads
 * and stores (arch/x86_64/trapper/trapper.h). Freestanding.
 */
#pragma once

#include "abi/control.h"
#include "machine/trapped_state.h"

#define TRAP_ROW (UINT16_MAX - 1)
#define MAX_TRAPPED_BLOCKS 4096
#define MAX_TRAPPED_RUNS (MAX_TRAPPED_BLOCKS + 1)
#define MAX_CHOOSING_RANGES 64
#define MAX_TRAPPED_WATCHES 256
#define TRAPPER_CAVE_BYTES 128
/* These two hold only without a protection key. */
#define MAX_TURN_THREADS 8192
#define TRAP_LONGEST_CALL_SECONDS 2

/* The first value of an event of TRAP_ROW. */
enum trap_event {
    TRAP_CHOSEN,  /* then the start, the size, the block as its ledger knows it, and the layer */
    TRAP_WATCHED, /* the same, with the number of its --watch in place of the layer */
    TRAP_DROPPED, /* then the start and the block */
    TRAP_ACCESS,  /* with a stack; a copy before it holds a struct trapped_state */
    TRAP_WRITTEN, /* for a watch, after the access: then an address, and 8 bytes before and after */
    TRAP_NOTICE,  /* then an enum trap_notice */
};

enum trap_notice {
    NOTICE_NONE,
    /* Nothing is trapped after these. */
    NOTICE_UNSUPPORTED,
    NOTICE_THREADS_CAME_FIRST,
    NOTICE_SANDBOX,
    NOTICE_ASYNCHRONOUS_IO,
    NOTICE_ODD_CALL,
    NOTICE_SMALL_SIGNAL_STACK,
    NOTICE_BLOCKED_SIGNAL,
    NOTICE_TOO_MANY_MAPPINGS,
    NOTICE_TOO_MANY_THREADS,
    NOTICE_LONG_CALL,
    NOTICE_ROBUST_MUTEX,
    /* These are of one block. */
    NOTICE_TOO_MANY_BLOCKS,
    NOTICE_UNFIT_BLOCK,
    NOTICE_REMAPPED_BLOCK,
    NOTICE_NO_STORAGE,
    /* Nothing is missing after this one. */
    NOTICE_NO_KEY,
    TRAP_NOTICES,
};

struct recorder_thread;
struct event;

/* `event` is NULL after a wait for the collector, which may have changed the watches. */
typedef void trap_event_hook(struct recorder_thread *thread, const struct event *event);
typedef void trap_kernel_hook(int is_entry);

enum trap_choice {
    CHOICE_BUFFERS,
    CHOICE_HEAP_BLOCKS, /* those with a frame in `ranges` */
    CHOICE_WATCHES,     /* of which only the writes are wanted */
};

struct trapped_watch {
    uint64_t start, size; /* 0 bytes in a free entry */
    uint32_t spec, changes;
};

struct trap_setup {
    uint64_t trapper; /* where it lies; or 0 */
    trap_event_hook *on_event;
    trap_kernel_hook *on_kernel;
    uint64_t recorder_start, recorder_end;
    uint32_t is_halted;     /* the collector wants no more */
    uint32_t choice;        /* enum trap_choice */
    uint32_t watch_changes; /* 0 leaves the trapper asleep, with CHOICE_WATCHES */
    uint32_t range_count;
    struct address_span ranges[MAX_CHOOSING_RANGES];
    struct trapped_watch watches[MAX_TRAPPED_WATCHES];
};

/* In the trapper's variables. The program believes all of these pages to be writable. */
struct trapped_pages {
    uint64_t count;
    struct address_span runs[MAX_TRAPPED_RUNS]; /* in rising order, and apart */
};

/* The trapper's image begins with this. The numbers are offsets into it. */
struct trapper_directory {
    uint8_t cave[TRAPPER_CAVE_BYTES]; /* room for the collector's own system calls */
    uint32_t on_event, on_kernel;
    uint32_t variables, end;
    uint32_t pages; /* struct trapped_pages */
};
