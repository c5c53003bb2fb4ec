/*
 * What each site held at a few *moments* of its ledger: the last change in each tick, and the
 * peaks. A tick is a power of two of nanoseconds, so condensing a checkpoint again only leaves
 * moments out.
 */
#pragma once

#include "replay/replay.h"

/* The total, and then what the report also gives a peak of: see enum peak_kind. */
#define HISTORY_PEAKS 2

struct held_amount {
    struct amount amount;
    double blocks; /* that the samples stand for */
};

struct site_change {
    uint32_t site;
    struct held_amount held;
};

struct moment {
    uint64_t position, time; /* of its record */
    uint64_t serial;         /* blocks with a lower one had been allocated */
    /* These two are not for a peak. */
    guint changes_end; /* in `changes`, where those since the moment before end */
    struct totals_record totals;
};

struct ledger_history {
    uint64_t tick; /* its width */
    GArray *moments, *changes;
    GArray *sites;                      /* the ids of all that have changed */
    struct moment peaks[HISTORY_PEAKS]; /* the position is 0 if there is none */

    /* While it is fed. */
    uint64_t peak_bytes[HISTORY_PEAKS];
    struct moment latest;
    uint64_t tick_end;
    GArray *changed; /* sites, since the last moment */
};

struct history;

/* The width of an image's ticks, in a checkpoint that ends at `end_time`. */
uint64_t history_tick(const struct image *image, uint64_t end_time);

struct history *history_new(struct replay *replay, uint64_t end_time);
void history_free(struct history *history);
DEFINE_OWNED(history, history_free)

/* Before the replay is fed with `record`. Positions count from 1. */
void history_expect(struct history *history, const struct record *record, uint64_t position);
/* After the last record. */
void history_finish(struct history *history);

const struct ledger_history *history_of(const struct history *history, uint32_t ledger);
/* Of the site `id`. */
struct held_amount history_at_peak(const struct history *history, uint32_t id, unsigned peak);
