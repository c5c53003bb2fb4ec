/*
 * Says how to record again to get what a session lacks. The answer depends on how the session was
 * made, so it never names an option that was already given or that cannot help.
 */
#pragma once

#include "replay/catalog.h"

enum need {
    NEED_FEWER_LOSSES,
    NEED_SMALL_BLOCKS,
    NEED_STACKS,
    NEED_DEEPER_STACKS,
    NEED_SNAPSHOT,
    NEED_MORE_SNAPSHOTS,
    NEED_OPERATORS,
    NEED_KERNELS,
    NEED_ACCESSES,
    NEED_STEPS,
};

/* The words that follow "record", such as "with --level op"; NULL if no option would help. */
const char *advice_how(const struct catalog *catalog, enum need need);
/* `fact`, and then a sentence "Record again HOW." if there is a way. It is never freed. */
const char *advice_after(const char *fact, const struct catalog *catalog, enum need need);

bool session_is_from_msmemscope(const struct catalog *catalog);
bool session_has_pytorch(const struct catalog *catalog);
