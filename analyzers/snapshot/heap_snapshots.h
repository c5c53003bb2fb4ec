/*
 * The heap snapshots of a session whose own times lie in the window. A process keeps the results of
 * three at most: its latest two and its largest. Of the others only the totals stay. It also keeps
 * its latest two interim snapshots, which have no number and serve only snapshot_kept().
 */
#pragma once

#include "analyzers/core/analyzer.h"

struct heap_snapshot {
    struct heap_snapshot_record head;
    uint32_t id;                       /* from 1 in the session */
    uint32_t number;                   /* from 1 in its process */
    struct amount lost;                /* before suppressions */
    struct resident_results *resident; /* NULL if it was not measured */
    /* The results, which are NULL once dropped. */
    GArray *holders; /* struct holder, by number; entry 0 is blank */
    GArray *held;    /* struct held_record, each with a valid holder */
    GArray *contents;
    GStringChunk *strings;
};

struct holder {
    struct holder_record record; /* its parent has a lower number */
    uint32_t depth;              /* 1 for a root */
    uint32_t largest_child;      /* by reached bytes; or 0 */
};

struct heap_snapshots {
    GPtrArray *all; /* in the order of the session, but for those that follow */
    GPtrArray *interim;
    /* For the `record` of later analyzers: the one that record_belongs_to_snapshot() means. */
    struct heap_snapshot *current;
    GArray *images;
    GHashTable *counts;        /* by PID */
    struct address_map *lines; /* by ledger and stack */
};

extern const char *const SNAPSHOT_TRIGGER_NAMES[];

#define SNAPSHOT_AT(snapshots, index) ((const struct heap_snapshot *)(snapshots)->all->pdata[index])
#define HOLDER_AT(snapshot, number) (&g_array_index((snapshot)->holders, struct holder, number))
#define HELD_AT(snapshot, index) (&g_array_index((snapshot)->held, struct held_record, index))
#define CONTENTS_AT(snapshot, index) \
    (&g_array_index((snapshot)->contents, struct contents_record, index))

/* These return one that has its results, or NULL. */

/* The one that says what is lost. What Python leaves after its shutdown began does not count. */
const struct heap_snapshot *snapshot_latest(const struct analysis *analysis, uint32_t image);
/* The latest from before the final clean-up, if one was taken just then; else the latest. */
const struct heap_snapshot *snapshot_in_use(const struct analysis *analysis, uint32_t image);

/* Whether snapshot_latest() is from the image's end, and not from some time before. */
bool snapshot_is_final(const struct analysis *analysis, uint32_t image);

#define KEPT_SNAPSHOTS 5
/* The latest, the one before it, the largest, and the latest two interim ones. */
const struct heap_snapshot *snapshot_kept(const struct analysis *analysis, uint32_t image,
                                          unsigned index);

/* As call_stacks_line(), for the blocks of a record. `ledger` is not 0. */
uint64_t snapshot_line(const struct analysis *analysis, uint32_t ledger, uint32_t stack);
