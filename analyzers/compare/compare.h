/* What changed between two replays. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "replay/replay.h"

enum side {
    SIDE_BASE,
    SIDE_OTHER,
    SIDE_COUNT,
};

#define EACH_SIDE(side) for (enum side side = SIDE_BASE; (side) < SIDE_COUNT; (side)++)

enum launch_level {
    LEVEL_OPERATOR,
    LEVEL_KERNEL, /* copies and fills too */
    LEVEL_COUNT,
};

struct comparison_options {
    uint64_t cutoff;
    GPtrArray *skipped_frames; /* of GRegex; or NULL */
    unsigned levels;           /* 1 << level for those asked for; 0 for those that both have */
    enum layer layer;          /* of the launches' net changes; LAYER_COUNT for the likeliest */
};

struct compared {
    const char *name;
    const struct replay *replay;
    void *peaks; /* the state of at_peak_analyzer */
    struct launch_log *launches;
    struct call_stacks *stacks; /* once the replay is over */
};

/* For others to read only. */
struct comparison {
    struct compared sides[SIDE_COUNT];
    struct comparison_options options;
    unsigned layers; /* 1 << layer for those that both recorded */
    GArray *stacks;  /* once finished: all of stacks_match(), whatever the cutoff */
    GPtrArray *tables;
    GPtrArray *warnings; /* whole sentences */
};

/* Before the first record is fed. The replays and their names must outlast it. */
struct comparison *comparison_start(struct replay *const replays[SIDE_COUNT],
                                    const char *const names[SIDE_COUNT]);
void comparison_free(struct comparison *comparison);
DEFINE_OWNED(comparison, comparison_free)

/* After the last record, and only once: the tables, or NULL if there is nothing to compare. */
GPtrArray *comparison_finish(struct comparison *comparison,
                             const struct comparison_options *options, GError **error);
/* Once finished: adds the page's call tree to those tables. */
void comparison_add_tree(struct comparison *comparison);
