/*
 * An analyzer watches a replay, and then yields typed results and findings. Tables are made from
 * those last, and only to be written. It does no I/O.
 * To add one, write a file that defines NAME_analyzer and list NAME in registry.c.
 */
#pragma once

#include "analyzers/core/finding.h"
#include "analyzers/core/options.h"
#include "base/numbers.h"
#include "base/units.h"
#include "replay/batch.h"

enum suppression {
    NOT_SUPPRESSED,
    SUPPRESSED_BY_USER,
    SUPPRESSED_AS_RUNTIME,
};

/* The stack sections that others read. */
enum section_id {
    SECTION_OTHER,
    SECTION_TOP_ALLOCATORS,
    SECTION_AT_PEAK,
    SECTION_LIVE_AT_END,
    SECTION_SUPPRESSED,
    SECTION_SMALL_BLOCKS,
    SECTION_GROWTH,
    SECTION_STEP_LEAKS,
    SECTION_COUNT,
};

/* All analyzers of one replay, and their results. */
struct analysis {
    struct replay *replay;
    const struct analysis_options *options;

    /* Set once the replay is over. */
    struct call_stacks *stacks;
    const uint8_t *suppressions;   /* enum suppression, by site; the runtime's need live blocks */
    const bool *suppressed_stacks; /* by stack: whether a pattern of the user's matches */
    enum layer main_layer;         /* the one that the session is mostly about */
    bool is_attached;
    bool is_only_snapshots; /* the session has heap snapshots, and no recording of events */
    uint64_t threshold;     /* heap blocks under it were only sampled, or not recorded; or 0 */

    /* Results, for later analyzers and for the commands. NULL where there is none. */
    GArray *findings;
    const struct stack_section *sections[SECTION_COUNT];
    struct peaks *peaks; /* for at_peak_amount() */
    const struct process_memory *memory;
    struct memory_limits *limits;
    const struct residency *residency;
    struct lines *lines;
    struct heap_snapshots *heap_snapshots;
    const struct losses *losses;
    const struct last_failure *failure;
    const struct ranks *ranks;
    struct tensors *tensors;
    GArray *module_trees;       /* by ledger: a tree of device/module_tree.h, or NULL */
    uint64_t whole_stacks;      /* of all allocations, in hundredths of a percent */
    const char *unnamed_module; /* of a frame that was described without a name */
    bool has_unnamed_jit;       /* the same for a frame that is in no module */

    /* Set while tables are made. */
    GPtrArray *tables;
    GArray *listed_stacks; /* see stack_cells_put() */
    bool *on_page;         /* by image */
    uint32_t *nodes;       /* by site: its row of the page's `frames`, or 0 */

    /* For the registry alone. */
    GArray *analyzers;
    GPtrArray *all_sections, *kept;
    bool has_marks;
};

#define POOL_AND_DEVICE (1U << LAYER_POOL | 1U << LAYER_DEVICE)

/* Every member is optional. See replay.h for `changed`, `record`, `step_ended`, `batches` and
 * `takes_levels`. */
struct analyzer {
    enum analysis_kind kind; /* the value of --analysis that it belongs to; with 0 it always runs */
    bool for_page;           /* it runs only where a page is written */
    bool after_marks; /* it is told of no change before the first mark: most programs make none */
    const char
        *name;       /* the KIND of its findings where theirs has none; by default that of `kind` */
    unsigned layers; /* 1 << layer for those whose changes it is told of; 0 for all */
    /* Returns its state, which it leaves to ANALYSIS_KEEP or the like to release. */
    void *(*start)(struct analysis *analysis);
    void (*changed)(void *state, const struct replay *replay, const struct change *change);
    void (*record)(void *state, const struct replay *replay, const struct record *record);
    void (*step_ended)(void *state, const struct replay *replay, uint32_t image, uint32_t step);
    const struct batch_observer *batches;
    bool takes_levels;
    /*
     * NULL if the session supports the analysis. Otherwise it has no result, and a user who asked
     * for `kind` is told this: why not, and which flags to record with.
     */
    const char *(*unsupported_reason)(void *state, const struct replay *replay);
    /* Adds its findings, stack sections and other results. */
    void (*finish)(void *state, struct analysis *analysis);
    /* After all have finished, if a report is written: adds its tables besides stack sections. */
    void (*tabulate)(void *state, struct analysis *analysis);
};

/* Returns `object`, which is released with the analysis, as is all that this group returns. */
#define ANALYSIS_KEEP(analysis, object, release) \
    analysis_keep(analysis, object, (GDestroyNotify)(release))
void *analysis_keep(struct analysis *analysis, void *object, GDestroyNotify release);
/* A copy of a compound literal. */
#define ANALYSIS_COPY(analysis, ...) \
    analysis_keep(analysis, g_memdup2(&(__VA_ARGS__), sizeof(__VA_ARGS__)), g_free)
/* As SLOTS_NEW. The function also takes what clears an element. */
#define ANALYSIS_SLOTS(analysis, type) analysis_slots(analysis, sizeof(type), NULL)
GArray *analysis_slots(struct analysis *analysis, size_t size, GDestroyNotify clear);
struct address_map *analysis_map(struct analysis *analysis, size_t value_size);
#define analysis_printf(analysis, ...) \
    ((const char *)analysis_keep(analysis, g_strdup_printf(__VA_ARGS__), g_free))

/* One of TOPIC_ANALYSIS for findings_add(), with the place of `stack` unless `ledger` is NULL. */
struct finding analysis_finding(struct analysis *analysis, enum finding_kind kind,
                                const struct ledger *ledger, uint32_t stack, uint64_t bytes);
/* Adds such a finding, whose text is given as to printf. */
#define analysis_add_finding(analysis, kind, ledger, stack, bytes, ...)                        \
    findings_add((analysis)->findings, analysis_finding(analysis, kind, ledger, stack, bytes), \
                 __VA_ARGS__)
/* The same for one that finds no fault, and has no stack. */
#define analysis_add_remark(analysis, ...) \
    findings_add_text((analysis)->findings, FINDING_OTHER, TOPIC_ANALYSIS, __VA_ARGS__)

/* The image's ledger of that layer after `ledger`, or the first if that is NULL; else NULL. */
const struct ledger *next_ledger(const struct replay *replay, uint32_t image, enum layer layer,
                                 const struct ledger *ledger);

/* The cells PROCESS and PID. */
void analysis_put_process(const struct analysis *analysis, struct table *table, uint32_t image);
#define LEDGER_COLUMNS "PROCESS", "PID", "LAYER", "DEVICE"
void analysis_put_ledger(const struct analysis *analysis, struct table *table,
                         const struct ledger *ledger);

/* Applies --cutoff to sorted rows, group by group. Start it as {.limit = the cutoff}. */
struct cutoff {
    uint64_t limit, group, count;
};

static inline bool cutoff_admits(struct cutoff *cutoff, uint32_t group, uint32_t subgroup)
{
    uint64_t key = (uint64_t)group << 32 | subgroup;
    cutoff->count = key == cutoff->group ? cutoff->count + 1 : 1;
    cutoff->group = key;
    return !cutoff->limit || cutoff->count <= cutoff->limit;
}
