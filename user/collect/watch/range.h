/*
 * A few bytes of an image that the hardware watches in every thread, and their last known value. A
 * write by the kernel raises no signal, which could cut a read() short; it is found by comparing
 * values.
 */
#pragma once

#include "collect/watch/order.h"
#include "process/stack_walk.h"

struct write_listener {
    void (*seen)(void *context, const struct seen_write *write);
    void *context;
    uint32_t stack_depth;
};

/* Where the kernel steps over a store, it reports only one of the pieces that the store covers. */
struct finished_store {
    uint64_t address; /* of that piece */
    uint64_t ip;      /* after the instruction */
};

struct watched_range;

/* Whether the hardware can cover it, when it watches nothing else. */
bool watched_range_fits(uint64_t address, uint64_t size);
/* The error's code is E2BIG for a range that the hardware can never cover. */
struct watched_range *watched_range_open(const struct tracee *tracee, uint64_t address,
                                         uint64_t size, struct write_listener listener,
                                         GError **error);
/* Returns the number of writes that were lost. */
uint64_t watched_range_close(struct watched_range *range);

/* These ignore a thread that is known already, or unknown. */
bool watched_range_add_thread(struct watched_range *range, pid_t tid, GError **error);
void watched_range_remove_thread(struct watched_range *range, pid_t tid);

/* For a thread that is stopped at a signal of the hardware's. True if it wrote here. */
bool watched_range_serve(struct watched_range *range, pid_t tid, struct finished_store *store);
/* After that, if any range has filled in `store`. True if the store has changed this one too. */
bool watched_range_share(struct watched_range *range, pid_t tid,
                         const struct finished_store *store);
/* Call it now and then: it finds the writes that stop no thread. */
void watched_range_look(struct watched_range *range);
/* The same for the last time, while the memory is still there. */
void watched_range_settle(struct watched_range *range);
