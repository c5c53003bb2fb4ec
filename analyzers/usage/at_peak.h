/* What each site held at its ledger's first maximum. */
#pragma once

#include "replay/replay.h"

/* For those who run no analyzers: call it before the first record is fed. Unref the result. */
GArray *at_peak_start(struct replay *replay);
struct amount at_peak_amount(GArray *peaks, const struct replay *replay, uint32_t id);
