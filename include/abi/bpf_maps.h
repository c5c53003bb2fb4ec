/* What the uprobe engine and its BPF programs share. Freestanding. */
#pragma once

#include "abi/event.h"
#include "abi/python_layout.h"

#define PROCESS_SLOTS 16384

/* Unwind rows and code ranges lie in one array of 8-byte words, which grows by segments. */
#define SEGMENT_BITS 20
#define SEGMENT_WORDS (1U << SEGMENT_BITS)
#define MAX_SEGMENTS 64

/* Words of a code range; a process's ranges are sorted by address. */
enum range_word {
    RANGE_START,
    RANGE_END,
    RANGE_BIAS,
    RANGE_ROWS, /* a span of that array, with a number that no other table has as its tag */
    RANGE_WORDS,
};

/* A run of that array in one word, so that it can be swapped while programs read it. */
#define SPAN_FIRST_BITS 26
#define SPAN_COUNT_BITS 24
#define SPAN_TAGS (1U << 14)
/* Rules are cached by tag and address. */
#define RULE_CACHE_BITS 16

static inline uint64_t span_make(uint64_t first, uint64_t count, uint64_t tag)
{
    return first | count << SPAN_FIRST_BITS | tag << (SPAN_FIRST_BITS + SPAN_COUNT_BITS);
}

static inline uint32_t span_first(uint64_t span)
{
    return span & ((1U << SPAN_FIRST_BITS) - 1);
}

static inline uint32_t span_count(uint64_t span)
{
    return span >> SPAN_FIRST_BITS & ((1U << SPAN_COUNT_BITS) - 1);
}

static inline uint32_t span_tag(uint64_t span)
{
    return span >> (SPAN_FIRST_BITS + SPAN_COUNT_BITS);
}

#define MAX_SHARERS 8

struct moved_code {
    uint64_t from, to, size;
};

struct process_slot {
    uint64_t ranges;         /* a span, counted in ranges */
    uint64_t start_stack;    /* tells this image from the one after an exec; 0 under a supervisor */
    uint32_t image;          /* 0 while the slot is free */
    uint32_t binding;        /* entries through links of another binding are ignored */
    uint64_t holds;          /* signals sent and not yet claimed */
    uint64_t budget_paid_at; /* see capture/sampling.h */
    /* A kretprobe serves only so many threads at once, and skips the rest. */
    uint32_t open_ioctls, missed_returns;
    /* Tasks of other processes that share the memory, as after vfork. Each has its own links. */
    uint32_t sharer_count, sharers[MAX_SHARERS];
    uint32_t has_replaced_code;
    struct moved_code moved; /* while its size is not 0, the process is stopped */
    struct python_runtime python;
};

#define MAX_WRAPPERS 6

/* Marks a process as traced for the kprobes, which have no cookie for each. */
struct kprobe_target {
    uint32_t slot, image;
    struct wrapper {
        uint64_t start, size;
    } wrappers[MAX_WRAPPERS]; /* its functions `ioctl` and `syscall` */
};

/* How a function is probed, which decides what a call costs. */
enum probe_style {
    STYLE_STEPPED = 1, /* the kernel single-steps the entry's instruction, and cannot emulate it */
    STYLE_URETPROBE = 2,
    STYLE_EXITS = 4, /* each `ret` has a probe */
};
#define PROBE_STYLES 8

/* In nanoseconds for each call, as calibrated. The sending of events is timed as it happens. */
struct probe_cost {
    uint32_t whole;
    uint32_t in_duration; /* the part between the two readings of the clock */
};

/* The bytes sent since the collector last emptied the rings, and how many are too many. */
struct ring_load {
    uint64_t bytes, limit;
};

struct bpf_shared {
    struct capture_settings settings;
    uint32_t pid_namespace; /* the collector's, as an inode number */
    uint32_t supervised;
    uint32_t ioctl_row; /* the ACTION_SELECT row that the kprobes stand for; or 0 */
    uint64_t code_mask; /* the bits of a return address that are not its signature */
    uint64_t lost_events;
    struct ring_load load;
    uint64_t cost; /* of all probes so far, in nanoseconds of the traced threads */
    struct probe_cost costs[PROBE_STYLES];
    struct probe_row rows[MAX_PROBE_ROWS];
    struct process_slot processes[PROCESS_SLOTS];
    uint32_t filter[FILTER_CELLS];
};

enum cookie_flag {
    COOKIE_ENTRY = 1,
    COOKIE_EXIT = 2,   /* the probe is on a `ret` */
    COOKIE_SHARER = 4, /* its link is bound to one of the slot's sharers */
};

/* Each probe is bound to one process, and its cookie says which. */
union probe_cookie {
    uint64_t word;
    struct {
        uint16_t row;
        uint8_t flags;
        uint8_t style; /* enum probe_style */
        uint16_t slot;
        uint16_t binding;
    };
};

struct bpf_sample {
    uint32_t image, thread;
    struct event event;
};

/*
 * The thread is held at a change of libraries by a signal that the supervisor swallows. Should
 * memtrace die first, SIGURG is ignored, and so is the second by the handler that libc has for it.
 */
#define HOLD_SIGNAL 23
#define SECOND_HOLD_SIGNAL 33
