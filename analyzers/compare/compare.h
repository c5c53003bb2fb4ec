/* What changed between two replays. */
#pragma once

#include "analyzers/compare/sampling_error.h"
#include "analyzers/snapshot/heap_snapshots.h"
#include "base/error.h"
#include "base/seq_diff.h"
#include "base/units.h"

enum side {
    SIDE_BASE,
    SIDE_OTHER,
    SIDE_COUNT,
};

#define EACH_SIDE(side) for (enum side side = SIDE_BASE; (side) < SIDE_COUNT; (side)++)

/* Of an array by side, in two's complement. */
#define SIDES_CHANGE(values) ((values)[SIDE_OTHER] - (values)[SIDE_BASE])

enum launch_level {
    LEVEL_OPERATOR,
    LEVEL_KERNEL, /* copies and fills too */
    LEVEL_COUNT,
};

extern const char *const LEVEL_NOUNS[LEVEL_COUNT];

/* The totals that get a finding and a line in the summary. */
#define MAX_TOTALS_SHOWN 6

struct comparison_options {
    uint64_t cutoff;
    const struct frame_rules *frame_rules; /* or NULL */
    unsigned levels;  /* 1 << level for those asked for; 0 for those that both have */
    enum layer layer; /* of the launches' net changes; LAYER_COUNT for the likeliest */
    const char *labels[SIDE_COUNT]; /* what the page calls the sides */
    bool is_one_session;            /* the sides' windows end at two of its moments */
};

struct compared {
    const char *name;
    const struct replay *replay;
    struct peaks *peaks; /* for at_peak_amount() */
    GArray *site_noise;  /* for sampled_amounts_of() */
    struct launch_log *launches;
    struct snapshot_choice *snapshots;
    struct call_stacks *stacks; /* once the replay is over */
};

/* Which sides have something, and its stack: by choice OTHER's. */
struct presence {
    bool in[SIDE_COUNT];
    enum layer layer; /* that the stack is printed for */
    uint32_t stack;
    enum side side; /* whose stack that is */
};

struct total_change {
    const struct total *total;                                 /* either side's */
    struct figures base, other;                                /* without small blocks */
    struct sampled_amount amounts[SIDE_COUNT][STACK_MEASURES]; /* with them; bytes only */
    /* To show, in two's complement: see settle_totals(). */
    uint64_t changes[STACK_MEASURES];
};

struct stack_change {
    struct presence presence;
    const struct total *total;
    const uint32_t *sites; /* by side; 0 where it is missing */
    struct sampled_amount base, other;
    uint32_t stack_count; /* above 1, it sums stacks of one function that changed only together */
};

/* One difference between the sequences of launches, however often it comes. */
struct launch_change {
    struct {
        uint32_t name, place; /* numbers that both sides share */
        uint32_t in[SIDE_COUNT];
        uint64_t net_bytes[SIDE_COUNT];
    } key;
    struct presence presence;
    const char *name;
    int32_t first[SIDE_COUNT]; /* in the sequences, or NO_PARTNER */
    uint64_t count;
    uint64_t change; /* in two's complement */
};

struct launch_diff {
    struct row_set *changes; /* struct launch_change, the largest first; NULL if not compared */
    uint64_t counts[SIDE_COUNT], differing;
    enum diff_quality quality;
};

/* The holders of one path. A side that lacks it may have had one that was too small to list. */
struct holder_change {
    struct presence presence;
    bool has_stack;
    const struct heap_snapshot *snapshot; /* by choice OTHER's, */
    uint32_t number;                      /* and the holder in it */
    uint64_t counts[SIDE_COUNT], reached[SIDE_COUNT], retained[SIDE_COUNT];
    uint64_t own_change; /* in the reached bytes, less what the rows below it show */
    bool has_rows_below;
    /* Of its elements if their number changed, or else of the blocks that it refers to. */
    const char *member_type;
    uint64_t member_change;
};

struct type_change {
    const struct contents_record *contents; /* either side's */
    bool in[SIDE_COUNT];
    uint64_t counts[SIDE_COUNT], bytes[SIDE_COUNT];
};

/* Sums over one snapshot of each process. */
struct heap_comparison {
    GArray *holders, *types; /* the largest change first; NULL unless both sides have snapshots */
    uint64_t snapshot_counts[SIDE_COUNT], times[SIDE_COUNT]; /* of the latest */
    uint64_t blocks[SIDE_COUNT], bytes[SIDE_COUNT], unreachable_bytes[SIDE_COUNT];
    enum loss_certainty certainty; /* the least */
    bool lacks_blocks;
};

/* What a finding is about. */
struct finding_subject {
    const char *label;
    const struct presence *stack;      /* or NULL */
    const struct stack_change *change; /* or NULL */
    uint64_t bytes;                    /* its change, in two's complement */
    bool is_estimated;
    uint32_t holder; /* its row of HOLDERS, from 1; or 0 */
};

/* For others to read only. The rows of `changes` and `launches` have made the cutoff. */
struct comparison {
    struct compared sides[SIDE_COUNT];
    struct comparison_options options; /* with the layer that was chosen */
    unsigned layers;                   /* 1 << layer for those that both recorded */
    uint64_t threshold;                /* the higher --memory-threshold */
    bool lacks_small_blocks;           /* a side recorded none, so neither side counts them */
    GPtrArray *warnings;               /* whole sentences */
    GArray *totals;                    /* struct total_change */
    struct launch_diff launches[LEVEL_COUNT];
    GArray *stacks; /* all of stacks_match() */
    GArray
        *changes[STACK_MEASURES]; /* struct stack_change, by layer and device, the largest first */
    const struct stack_change *largest[STACK_MEASURES]; /* that has a finding; or NULL */
    struct heap_comparison heaps;
    bool is_only_heaps; /* a side has snapshots and no events, so nothing else is compared */
    GArray *findings;
    GArray *subjects; /* struct finding_subject, by finding */
};

/* Before the first record is fed. The replays and their names must outlast it. */
struct comparison *comparison_start(struct replay *const replays[SIDE_COUNT],
                                    const char *const names[SIDE_COUNT]);
void comparison_free(struct comparison *comparison);
DEFINE_OWNED(comparison, comparison_free)

/* After the last record, and only once. It fails if there is nothing to compare. */
bool comparison_finish(struct comparison *comparison, const struct comparison_options *options,
                       GError **error);
/* After that: the tables, with the page's own. Unref it. */
GPtrArray *comparison_tabulate(const struct comparison *comparison);

/* The stack of `presence`, from the side that it belongs to. */
void presence_print(const struct comparison *comparison, const struct presence *presence,
                    struct printed_stack *printed);

/* The row of that layer and device, which is added if there is none. */
struct total_change *comparison_total(const struct comparison *comparison,
                                      const struct total *total);

static inline bool total_is_estimated(const struct total_change *row, enum side side)
{
    return row->amounts[side][STACK_LIVE].interval;
}

static inline struct size_text total_peak_text(const struct total_change *row, enum side side)
{
    return format_estimate(row->amounts[side][STACK_AT_PEAK].amount.bytes,
                           total_is_estimated(row, side));
}

static inline bool total_change_is_estimated(const struct total_change *row)
{
    return total_is_estimated(row, SIDE_BASE) || total_is_estimated(row, SIDE_OTHER);
}
