/* What holds the blocks of a source line, and how to say so. */
#pragma once

#include "analyzers/snapshot/heap_snapshots.h"

/* A snapshot on the way has only a part of what a leak gains, but must have one in this many. */
#define LEAK_PART_IN_SNAPSHOT 8

struct holding {
    const struct heap_snapshot *snapshot; /* NULL if none has enough of the blocks */
    bool is_unreachable;                  /* most of them are */
    uint32_t holder;                      /* the deepest that has most of them; or 0 */
    bool is_partial;    /* none has most, and `holder` has only the largest part */
    uint32_t container; /* see holder_container() */
};

/*
 * For the line of `stack`, by the latest snapshot in which it has `least` bytes, and no less than
 * half of what it has in any other.
 */
struct holding holding_of_line(struct analysis *analysis, const struct ledger *ledger,
                               uint32_t stack, uint64_t least);
/* Whether both are known, and in one container. */
bool holdings_are_alike(const struct holding *a, const struct holding *b);

/* The holder on the way to `number` that has many elements; or else `number` itself. */
uint32_t holder_container(const struct heap_snapshot *snapshot, uint32_t number);
/* "app.clients (list of 50 Client), through [i].context". It lasts as long as the analysis. */
const char *describe_holder(struct analysis *analysis, const struct heap_snapshot *snapshot,
                            uint32_t number);
/* The same for one that has a holder. */
const char *describe_holding(struct analysis *analysis, const struct holding *holding);
