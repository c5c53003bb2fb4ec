/* RANKS: the ranks of a job side by side. Unlike an analyzer, it is given several sessions. */
#pragma once

#include "base/table.h"
#include "replay/replay.h"

struct ranks;

struct ranks *ranks_new(void);
void ranks_free(struct ranks *ranks);
DEFINE_OWNED(ranks, ranks_free)

/* Takes in a finished replay, and keeps a reference to its report's tables. */
void ranks_add(struct ranks *ranks, const struct replay *replay, GPtrArray *tables);
size_t ranks_session_count(const struct ranks *ranks);
/*
 * NULL unless there are several ranks, each in one session alone. Rows are in the order of layer,
 * device and rank. Its hidden columns are "session" (counting ranks_add() from 0), "figure" (the
 * column that differs, if any) and "median" (of that figure).
 */
struct table *ranks_table(struct ranks *ranks);
