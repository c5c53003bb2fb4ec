/* The one record that every engine sends to the collector. Freestanding. */
#pragma once

#include <stdint.h>

#include "abi/probe_row.h"

#define MAX_FRAMES 512
/* They count towards MAX_FRAMES; see python_state.h. */
#define MAX_PYTHON_FRAMES 384
/* Marks a frame that a signal interrupted: its address is no return address. */
#define FRAME_IS_EXACT (UINT64_C(1) << 63)

enum event_flag {
    EVENT_RETURN = 1 << 0,   /* otherwise the call is just being entered */
    EVENT_FAILED = 1 << 1,   /* on return */
    EVENT_WANTED = 1 << 2,   /* the new block is to be recorded */
    EVENT_SAMPLED = 1 << 3,  /* ... though it is under the threshold */
    EVENT_IN_HEAP = 1 << 4,  /* the call was made inside a heap call */
    EVENT_ANNOUNCED = 1 << 5 /* on return: this call's entry was sent too */
};

/*
 * With EVENT_FAILED, the bits of EVENT_ENDING tell a failure from a call that neither was seen to
 * return nor threw. They are free for that, as only a wanted block is sampled.
 */
#define EVENT_ENDING (EVENT_WANTED | EVENT_SAMPLED | EVENT_IN_HEAP)
#define ENDING_ABANDONED EVENT_SAMPLED                /* it has no result to record */
#define ENDING_MISSED (EVENT_SAMPLED | EVENT_IN_HEAP) /* it may have had one */

static inline int event_is_unfinished(unsigned flags)
{
    return (flags & (EVENT_WANTED | EVENT_SAMPLED)) == EVENT_SAMPLED;
}

/* The top bits of the flags hold an enum walk_end. */
#define EVENT_WALK_SHIFT 6

enum walk_end {
    WALK_NOT_ENDED, /* in an event: it has no stack */
    WALK_WHOLE,
    WALK_BROKEN,
    WALK_TOO_DEEP,
};

struct event_header {
    uint64_t time;
    uint16_t row;
    uint16_t frame_count;
    uint16_t kept_frames; /* the stack goes on with this many outer frames of the thread's last */
    uint8_t value_count;
    uint8_t flags;
};

/*
 * With KEPT_HAS_SLOT, `kept_frames` also names one of the thread's slots. If the event has frames,
 * kept or its own, their stack goes into that slot. Otherwise the slot's stack is the event's, and
 * the thread's last stays as it was.
 */
#define KEPT_HAS_SLOT 0x8000
#define KEPT_SLOT_SHIFT 7
#define STACK_SLOTS 128

static inline uint32_t event_kept_frames(const struct event_header *header)
{
    return header->kept_frames & KEPT_HAS_SLOT ? header->kept_frames % (1 << KEPT_SLOT_SHIFT)
                                               : header->kept_frames;
}

/* Only the used words are sent: the values, then the frames from the innermost outward. */
struct event {
    struct event_header header;
    uint64_t words[VALUE_COUNT + MAX_FRAMES];
};

/*
 * An event with no values is a copy for the thread's next event: its `frame_count` words hold the
 * bytes, and `kept_frames` says which of the row's copies it is.
 */
#define MAX_COPY_BYTES (MAX_FRAMES * 8)

static inline int event_is_copy(const struct event_header *header)
{
    return !header->value_count && header->frame_count;
}

/* Samples a second; see capture/sampling.h. */
#define SAMPLE_REFILL_RATE 8192

struct capture_settings {
    uint64_t threshold;
    uint64_t sample_interval; /* 0 for no sampling; with a budget 1, which is where it starts */
    uint32_t stack_depth, python_depth;
    uint32_t sample_budget;   /* 0 if the interval is fixed */
    uint32_t sample_cost;     /* set by the engine: a second of its clock over SAMPLE_REFILL_RATE */
    uint64_t stacks_releases; /* for the debugger; the uprobe engine ignores it */
};

/*
 * Above threshold 0, the engine adds each recorded heap block's unit to its cell and the collector
 * takes it out again. A release that the cell cannot hold is of no recorded block, and is not sent.
 *
 * A cell has eight counters of two bits, one of which an address picks, and their sum above them.
 * So it tells neighbours apart, which matters where 100,000 recorded blocks lie side by side.
 */
#define FILTER_CELLS (1U << 18)
#define FILTER_SUM_UNIT (1U << 16)

static inline uint32_t filter_cell(uint64_t address)
{
    /* Neighbouring blocks share cache lines here as they do in the heap. */
    return ((address >> 6) ^ (address >> 24)) & (FILTER_CELLS - 1);
}

static inline uint32_t filter_shift(uint64_t address)
{
    return ((address >> 4 ^ address >> 24) & 7) * 2;
}

static inline uint32_t filter_unit(uint64_t address)
{
    return FILTER_SUM_UNIT | 1U << filter_shift(address);
}

static inline int filter_may_hold(uint32_t cell, uint64_t address)
{
    /* From a sum of 4, a counter may have overflowed. */
    return cell && (cell >= 4 * FILTER_SUM_UNIT || (cell >> filter_shift(address) & 3));
}

/* The lowest byte is where the kernel's and stat()'s encodings of a device agree. */
static inline uint64_t shared_object_id(uint64_t device, uint64_t inode)
{
    return inode << 8 | (device & 0xff);
}

/* The value of a FORM_DEVICE operand; 0 for a file that is no device. */
static inline uint64_t device_number(uint32_t major, uint32_t minor)
{
    return (uint64_t)major << 32 | minor;
}
