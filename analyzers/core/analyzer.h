/*
 * An analyzer watches a replay and then yields tables. It does no I/O.
 * To add one, write a file that defines NAME_analyzer and list NAME in ANALYZERS.
 */
#pragma once

#include "analyzers/core/finding.h"
#include "analyzers/core/options.h"
#include "base/numbers.h"
#include "base/table.h"
#include "replay/call_stacks.h"

/* In the order of the report. */
#define ANALYZERS(X)     \
    X(overview)          \
    X(memory_summary)    \
    X(out_of_memory)     \
    X(pool_reserve)      \
    X(driver_memory)     \
    X(timeline)          \
    X(process_memory)    \
    X(top_allocators)    \
    X(at_peak)           \
    X(live_at_end)       \
    X(temporary)         \
    X(small_blocks)      \
    X(growth)            \
    X(step_leaks)        \
    X(mark_leaks)        \
    X(pool_fluctuation)  \
    X(inefficient)       \
    X(decomposition)     \
    X(watch)             \
    X(watched_writes)    \
    X(marks)             \
    X(snapshots)         \
    X(python_calls)      \
    X(launches)          \
    X(block_accesses)    \
    X(memory_accesses)   \
    X(page_curves)       \
    X(page_resident)     \
    X(page_frames)       \
    X(page_marks)        \
    X(page_mem_accesses) \
    X(page_blocks)

enum suppression {
    NOT_SUPPRESSED,
    SUPPRESSED_BY_USER,
    SUPPRESSED_AS_RUNTIME,
};

/* What analyzers have to work with once the replay is over. */
struct analysis {
    const struct replay *replay;
    struct call_stacks *stacks;
    const uint8_t *suppressions; /* enum suppression, by site; the runtime's need live blocks */
    uint64_t cutoff;             /* rows for each ledger; 0 for all */
    GPtrArray *tables;
    const struct analysis_options *options;
    struct table *findings;
    /* What analyzers leave for those after them. */
    void *peaks;     /* the state of at_peak_analyzer */
    bool *on_page;   /* by ledger */
    uint32_t *nodes; /* by site: its row of the page's `frames`, or 0 */
};

#define POOL_AND_DEVICE (1U << LAYER_POOL | 1U << LAYER_DEVICE)

struct analyzer {
    /* All but `finish` are optional. See struct observer for `changed`, `record`, `step_ended`. */
    enum analysis_kind kind; /* the value of --analysis that it belongs to; with 0 it always runs */
    bool for_page;           /* it runs only where a page is written */
    bool after_marks; /* it is told of no change before the first mark: most programs make none */
    unsigned layers;  /* 1 << layer for those whose changes it is told of; 0 for all */
    void *(*start)(void);
    /* Straight after `start`. The options outlast the state. */
    void (*configure)(void *state, const struct analysis_options *options);
    void (*changed)(void *state, const struct replay *replay, const struct change *change);
    void (*record)(void *state, const struct replay *replay, const struct record *record);
    void (*step_ended)(void *state, const struct replay *replay, uint32_t image, uint32_t step);
    /*
     * NULL if the session supports the analysis. Otherwise `finish` is not called, and a user who
     * asked for `kind` is told this: why not, and which flags to record with. It is freed.
     */
    char *(*unsupported_reason)(void *state, const struct replay *replay);
    void (*finish)(void *state, struct analysis *analysis);
    void (*stop)(void *state);
};

#define DECLARE_ANALYZER(name) extern const struct analyzer name##_analyzer;
ANALYZERS(DECLARE_ANALYZER)

/* A new table at the end of the report. */
struct table *analysis_add_table(struct analysis *analysis, const char *title,
                                 enum table_shape shape);
/*
 * A sentence for the summary and for FINDINGS: the first finding of its kind. The stack is printed
 * under it, unless `ledger` is NULL.
 */
G_GNUC_PRINTF(5, 6)
void analysis_add_finding(struct analysis *analysis, enum finding_kind kind,
                          const struct ledger *ledger, uint32_t stack, const char *format, ...);
/* One that finds no fault, and has no stack. */
#define analysis_add_remark(analysis, ...) \
    analysis_add_finding(analysis, FINDING_OTHER, NULL, 0, __VA_ARGS__)
/* The first finding in a report that starts with `prefix`; or NULL. */
const char *findings_find(const GPtrArray *tables, const char *prefix);
/* The cells PROCESS, PID, LAYER and DEVICE. */
void analysis_put_ledger(const struct analysis *analysis, struct table *table,
                         const struct ledger *ledger);
#define NOT_APPLICABLE "N/A"
/* The number, or else NOT_APPLICABLE. */
void table_put_if_known(struct table *table, bool known, uint64_t number);
/* The same in 16 hexadecimal digits, for an address or a checksum. */
void table_put_hex(struct table *table, bool known, uint64_t number);
/* A `stop` for state that is one GArray. */
void analyzer_free_array(void *state);
