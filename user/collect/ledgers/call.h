/* An event with its row and its stack looked up, as the ledgers take it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "abi/announcement.h"
#include "abi/event.h"
#include "collect/probes/probe.h"

struct call_copy {
    size_t size;                    /* in whole words; 0 if the memory could not be read */
    uint64_t words[MAX_FRAMES + 1]; /* with room for a NUL */
};

struct call {
    const struct probe *probe;
    uint32_t thread, stack;
    unsigned flags;                 /* enum event_flag */
    bool is_paused;                 /* then only what it releases is recorded */
    const struct call_copy *copies; /* MAX_COPIES of them, for ACTION_DESCRIBE */
    struct spool *spool;            /* set with `copies` */
    const GArray *code;             /* the same: the image's struct code_range */
    bool has_thrown;                /* only in those that the interpreter keeps from an entry */
    uint64_t values[VALUE_COUNT];
};

static inline bool call_failed(const struct call *call)
{
    return call->flags & EVENT_FAILED;
}

/* A COPY_TEXT, or NULL. */
static inline const char *call_text(const struct call *call, unsigned copy)
{
    return call->copies[copy].size ? (const char *)call->copies[copy].words : NULL;
}

/* The number of up to 8 bytes at `offset` in a COPY_BYTES, or 0. */
static inline uint64_t call_field(const struct call *call, unsigned copy, size_t offset,
                                  size_t width)
{
    uint64_t value = 0;
    if (offset + width <= call->copies[copy].size)
        __builtin_memcpy(&value, (const char *)call->copies[copy].words + offset, width);
    return value;
}

/* What a call of the announcement function says. */
struct announced {
    enum announcement what;
    enum announcer by;
    const char *text; /* or NULL */
    uint64_t id, size, detail;
};
