/*
 * What each site held at its ledger's first maximum. Nothing is copied at a new maximum: a site
 * saves what it held then only when it next changes.
 */
#pragma once

#include "replay/replay.h"

enum peak_kind {
    PEAK_TOTAL, /* of the ledger's usage */
    PEAK_EXACT, /* of its blocks at or above the threshold */
    PEAK_OWN,   /* of its usage, less the mappings that hold the heap */
};

struct peaks;

/* Call it before the first record is fed. `layers` is a mask. */
struct peaks *peaks_start(struct replay *replay, enum peak_kind kind, unsigned layers);
void peaks_free(struct peaks *peaks);

/* Of a site, with the blocks that samples stand for. */
struct amount at_peak_amount(struct peaks *peaks, const struct replay *replay, uint32_t id);

struct peak {
    uint64_t bytes, time;
};

struct peak peak_of(struct peaks *peaks, const struct ledger *ledger);
