/*
 * What the ptrace engine and the recorder in a traced process share. Freestanding.
 *
 * Pointers are the traced process's. The collector trusts nothing that it reads from here.
 */
#pragma once

#include "abi/capture_state.h"
#include "abi/control.h"
#include "abi/halt_conditions.h"
#include "abi/python_state.h"
#include "abi/trap.h"
#include "abi/unwind_rule.h"
#include "abi/watch_request.h"
#include "machine/slot_table.h"

/* How /proc shows this memory. */
#define SHARED_MEMORY_PATH "/memfd:memtrace (deleted)"

#define CACHE_LINE __attribute__((aligned(64)))
#define MAX_RECORDER_RANGES 8192
#define RECORDER_CACHE_BITS 16
#define MAX_SEGMENTS_MAPPED 1024
#define PYTHON_PAGES 4096
#define STACK_CACHE_WAYS 4
#define MAX_CACHED_READS 60
#define KNOWN_CODES 256
#define MIN_CODE_BYTES 160 /* of a code object, in every version of Python */
#define RELEASED_SLOTS 4096
#define PASSED_STACKS 16384
#define BUILT_TABLE_BYTES (4 << 20)
/* While a hooked call is open, its return address lies this far below the caller's sp. */
#define HOOK_RETURN_SLOT 8
/* A ring is followed by this much room, so that no event wraps. */
#define RING_SLACK sizeof(struct event)
/* In `owner`, the kernel clears these bits when that thread of the collector dies. */
#define OWNER_ID_MASK 0x3fffffff
/* The most that a ring adds to the process's RSS between two readings of it. */
#define RING_GROWTH_STEP (256 << 10)

/* Where two cover an address, the one with a fixed rule wins. `end` is 0 while it is unused. */
struct recorder_range {
    uint64_t start, end, bias;
    unwind_rule fixed_rule;
    struct cfi_source frames;
};

/* See collect/debug_control/debug_control.h. */
struct halt_state {
    struct halt_conditions conditions;
    uint64_t allocated, allowance;
    uint64_t passed_stacks[PASSED_STACKS]; /* hashes */
};

/* How a function is hooked, which decides what a call costs. */
enum hook_style {
    HOOK_QUICK,
    HOOK_PLAIN,
    HOOK_PLAIN_WITH_ARGUMENTS,
    HOOK_LANDING,
    HOOK_LANDING_WITH_ARGUMENTS,
    HOOK_STYLES,
};

/* In ticks. Durations leave them out. */
struct hook_cost {
    uint32_t in_duration; /* between a call's two readings of the clock */
    uint32_t passing;     /* of a whole call that is nested, and so only passed on */
};

struct hook_costs {
    struct hook_cost of[2][HOOK_STYLES]; /* by is_threaded */
};

struct recorder_process {
    uint64_t address; /* of itself, as every shared segment begins */
    uint64_t recorder_id;
    uint32_t owner;             /* a robust futex */
    uint32_t is_sandboxed;      /* any system call might be fatal */
    uint32_t uses_shared_clock; /* cpu_ticks() is forbidden, or differs between CPUs */
    uint32_t is_threaded;
    uint32_t range_count;
    uint32_t unload_count;
    uint32_t device_user; /* its own PID, from its first decoded ioctl on */
    uint32_t hooks_unmapping;
    uint32_t has_watches, watches_allocations;
    uint32_t may_halt;            /* the debugger has set `halts` */
    uint32_t sees_python_objects; /* their allocator is hooked */
    uint32_t may_miss_code;       /* a thread has only sampled blocks of a code object's size */
    struct python_runtime python;

    CACHE_LINE uint64_t clock;
    uint64_t lost_events;
    uint32_t heartbeat;
    uint32_t doorbell;        /* a futex */
    uint32_t has_run_unowned; /* a call went unrecorded, as `owner` was clear */
    CACHE_LINE struct control_state control;
    /* Control hooks need only the page that ends here. */

    CACHE_LINE struct address_span segments[MAX_SEGMENTS_MAPPED]; /* of this memory */
    CACHE_LINE uint64_t python_epoch; /* counts the calls that may have taken pages away */
    uint32_t python_is_running;       /* it was seen to be, since the libraries last changed */
    uint32_t python_walkers;
    const void *last_python_walker;

    CACHE_LINE uint64_t budget_paid_at; /* see capture/sampling.h */

    CACHE_LINE struct hook_costs costs;
    CACHE_LINE struct trap_setup trap;
    CACHE_LINE struct probe_row rows[MAX_PROBE_ROWS];
    struct recorder_range ranges[MAX_RECORDER_RANGES];
    CACHE_LINE struct halt_state halts;
    CACHE_LINE struct slot_table slots;
    /* The rest means nothing once recording has stopped, and is then given back. */
    __attribute__((aligned(MIN_PAGE_BYTES))) uint64_t rule_cache[1 << RECORDER_CACHE_BITS];
    uint32_t filter[FILTER_CELLS];
    uint64_t released[RELEASED_SLOTS]; /* see released_slot() */
    struct watch_interest watch_interest;
    uint64_t python_pages[PYTHON_PAGES];     /* that could be read, each with the epoch */
    uint8_t built_tables[BUILT_TABLE_BYTES]; /* for files with no .eh_frame_hdr */
};

_Static_assert(__builtin_offsetof(struct recorder_process, segments) <= MIN_PAGE_BYTES, "one page");

/*
 * The collector takes a block out of the filter some milliseconds after its release, and meanwhile
 * the allocator may hand out that address a million times. So the address of a release that was
 * sent is kept in its slot, which overrules the filter until the address is put in again.
 */
static inline uint32_t released_slot(uint64_t address)
{
    return (address >> 4) % RELEASED_SLOTS;
}

/* For one who needs to see the release of a live block, with a `change` of 1 and later of -1. */
static inline void filter_change(struct recorder_process *process, uint64_t address, int change)
{
    __atomic_fetch_add(&process->filter[filter_cell(address)], change * filter_unit(address),
                       __ATOMIC_SEQ_CST);
    if (change > 0)
        __atomic_store_n(&process->released[released_slot(address)], 0, __ATOMIC_SEQ_CST);
}

/* A code object that the thread has identified and described; see recorder/python.c. */
struct known_code {
    uint64_t address, stamp;
    uint64_t frame;     /* as in an event, without the instruction */
    uint64_t last_walk; /* that met it; UINT64_MAX if its stamp is a serial number */
};

/* A frame of the thread's last stack. */
struct known_frame {
    struct frame_registers registers;
    unwind_rule rule;
    uint16_t needs_bp;
    uint16_t read_count; /* how many of the `reads` lead from it to the stack's end */
};

/* A word of the stack on which the last walk depends. */
struct stack_read {
    const uint64_t *slot;
    uint64_t value;
};

/* See recorder/stack_cache.h. */
struct cached_stack {
    uint64_t bp;    /* of its innermost frame, if the walk depends on that; or 0 */
    uint32_t bytes; /* from that frame's sp to the outermost one's */
    uint32_t read_count;
    uint64_t reads[MAX_CACHED_READS]; /* innermost first: words from sp, above the value */
};

/* A thread's slot, which it finds with this_thread(). */
struct recorder_thread { // NOLINT(clang-analyzer-optin.performance.Padding): by cache line
    /* Hooks left by any version of memtrace use this group, so it never changes. */
    struct recorder_thread *self;
    uint64_t recorder_id;
    uint64_t quick_limit; /* heap blocks under this size need only be counted towards a sample */
    uint64_t idle_limit;  /* its value while no heap call is open; meanwhile it is 0 */
    uint64_t quick_sp;    /* not 0 during a call that took that short way */
    const uint64_t *quick_frame;

    uint64_t quick_size;
    const uint32_t *filter;           /* NULL at threshold 0 */
    struct recorder_process *process; /* NULL for a thread that records nothing */
    struct capture_settings settings;
    struct capture_thread capture;
    uint64_t wrapper_sp[MAX_OPEN_CALLS]; /* of each open call: sp as the wrapper calls on */
    uint64_t random;
    uint64_t readable_start, readable_end; /* pages around the stack */
    uint32_t is_busy;
    uint32_t is_dropping;
    struct watch_request request;
    uint32_t request_depth;             /* the open calls when its frames were taken */
    uint32_t is_in_kernel, is_choosing; /* the trapper's, as is the next line */
    uint64_t written_address, old_value;

    uint8_t *ring;
    uint64_t ring_size;
    uint64_t room_end;  /* an event may begin up to here without a look at `tail` */
    uint64_t next_ask;  /* the position at which the ring's first lap calls for ASK_SAMPLE */
    uint32_t is_halted; /* a futex: it waits for the debugger */
    /* Hashes of stacks: of the open heap call, and of the one that has just yielded this block. */
    uint64_t entry_stack, halt_stack, halt_block;
    uint32_t known_count, known_end, known_unloads;
    uint64_t admission, cached_keys[STACK_SLOTS]; /* a key is 0 while its slot is empty */
    struct known_frame known[MAX_FRAMES];         /* outermost first */
    struct known_frame fresh[MAX_FRAMES];
    struct stack_read reads[2 * MAX_FRAMES]; /* outermost first */
    uint64_t request_frames[MAX_FRAMES];
    struct python_walk python;
    uint64_t python_walks, first_trusted_walk;
    struct known_code codes[KNOWN_CODES];
    struct cached_stack cached[STACK_SLOTS];

    CACHE_LINE uint64_t head;
    uint32_t is_waiting; /* a futex */
    CACHE_LINE uint64_t tail;
};

/* The position after an event; one that ran into the slack is followed by the ring's start. */
static inline uint64_t ring_advance(uint64_t position, uint64_t bytes, uint64_t ring_size)
{
    uint64_t to_end = ring_size - (position & (ring_size - 1));
    return position + (bytes < to_end ? bytes : to_end);
}

#define MAX_REDIRECTS 16

/* Function pointers of the program that are to lead to hooks. They lie among the trampolines. */
struct redirects {
    uint64_t count;
    struct redirect {
        uint64_t *pointer;
        uint64_t function, hook;
    } of[MAX_REDIRECTS];
};

/* Lies just before the code that a hooked function's first instruction jumps to. */
struct recorder_site {
    uint64_t recorder_id; /* of the code and the probe table; in another's thread it does nothing */
    uint64_t original;    /* the function's moved prologue */
    uint64_t enter, leave;
    uint32_t row;
    uint16_t wrapper_size;             /* from the caller's sp down to wrapper_sp */
    uint16_t style;                    /* enum hook_style */
    uint64_t control;                  /* for a control hook, its enum control_call; or 0 */
    const struct redirects *redirects; /* for a hook on Python's allocator */
};

/* The commonest rows have hooks of their own, which take the site as a fourth argument. */
enum quick_hook {
    QUICK_MALLOC,
    QUICK_CALLOC,
    QUICK_REALLOC,
    QUICK_FREE,
    /* These have a context as their first argument. */
    QUICK_PYTHON_MALLOC,
    QUICK_PYTHON_CALLOC,
    QUICK_PYTHON_REALLOC,
    QUICK_PYTHON_FREE,
    QUICK_HOOKS,
};

static const struct probe_row QUICK_ROWS[QUICK_FREE + 1] = {
    {ACTION_ALLOCATE, LAYER_HEAP, STATUS_NULL,
     .operands = {[VALUE_ADDRESS] = {.source = SOURCE_RETURN}, [VALUE_SIZE] = {.source = 1}}},
    {ACTION_ALLOCATE, LAYER_HEAP, STATUS_NULL,
     .operands = {[VALUE_ADDRESS] = {.source = SOURCE_RETURN},
                  [OPERAND_COUNT] = {.source = 1},
                  [VALUE_SIZE] = {.source = 2}}},
    {ACTION_RESIZE, LAYER_HEAP, STATUS_NULL,
     .operands = {[VALUE_ADDRESS] = {.source = SOURCE_RETURN},
                  [VALUE_OLD_ADDRESS] = {.source = 1},
                  [VALUE_SIZE] = {.source = 2}}},
    {ACTION_RELEASE, LAYER_HEAP, STATUS_UNSEEN, .operands = {[VALUE_OLD_ADDRESS] = {.source = 1}}},
};

/* The recorder's image begins with these offsets into it. */
struct recorder_directory {
    uint32_t enter, leave;
    uint32_t quick[QUICK_HOOKS];
    /* Code that is copied elsewhere to make system calls; see entry.S. */
    uint32_t cave_copy, cave_share, cave_call, cave_name, cave_end;
    uint32_t find_fde; /* called as a quick hook is */
    uint32_t eh_frame;
};
