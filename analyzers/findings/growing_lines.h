/* Which growth is enough to be called a leak. */
#pragma once

#include "analyzers/usage/lines.h"

/* The least that a ledger's lines must gain together, in a growth that lasts `seconds`. */
uint64_t growth_that_matters(const struct analysis *analysis, const struct ledger *ledger,
                             double seconds);
