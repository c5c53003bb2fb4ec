/* Which ledger a session is mostly about. */
#pragma once

#include "replay/replay.h"

/* Whether the program itself allocated nothing there. */
bool ledger_is_idle(const struct ledger *ledger);
/*
 * Whether `ledger` is a better main ledger than `other`, which may be NULL: by having seen
 * anything, then by nearness to the program's own use of an accelerator, then by its peak.
 */
bool ledger_outranks(const struct ledger *ledger, const struct ledger *other);
/* The best of all; NULL if there is no ledger. */
const struct ledger *replay_main_ledger(const struct replay *replay);
