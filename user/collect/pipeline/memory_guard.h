/*
 * Tells when the collector's own memory is too near its limit for the recording to go on. The
 * program decides how many blocks, stacks and names there are, so one limit covers them all.
 */
#pragma once

#include "base/memory_budget.h"
#include "collect/ledgers/notes.h"

/* For the events that are applied before the next look, and for closing the session. */
#define MEMORY_RESERVE (8 * MIB)

struct memory_guard {
    struct notes *notes;
    int statm;
    uint64_t checked_size;
    bool has_tripped;
};

void memory_guard_init(struct memory_guard *guard, struct notes *notes);
void memory_guard_clear(struct memory_guard *guard);

/* False if the recording must stop; the first time, a note says why. From any thread. */
bool memory_guard_check(struct memory_guard *guard, struct memory_budget budget);
/* The same, but quick unless the collector has grown. From one thread. */
bool memory_guard_check_growth(struct memory_guard *guard);
