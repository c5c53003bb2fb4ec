/* For those who run at_peak_analyzer by themselves. */
#pragma once

#include "replay/replay.h"

/* What a site held at its ledger's first maximum. */
struct amount at_peak_amount(void *state, const struct replay *replay, uint32_t id);
