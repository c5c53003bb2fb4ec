/* The paragraphs of the summary, which summary.c puts in order. */
#pragma once

#include "base/table.h"
#include "output/summary/page_findings.h"
#include "replay/replay.h"

struct summary {
    struct screen *screen;
    struct findings *findings; /* or NULL */
    const struct replay *replay;
    const struct catalog *catalog;
    const GPtrArray *tables;
    bool attached;
    enum layer layer;           /* the one that "where" and "what was left" are about */
    const char *unnamed_module; /* of a frame that was shown without a name; or NULL */
};

/* See findings_say(). */
#define summary_say(summary, kind, ...) \
    findings_say((summary)->findings, (summary)->screen, kind, __VA_ARGS__)

/* summary.c: "heap", "pool cuda:0", and "pool host" where the layer has devices too. Free it. */
char *summary_ledger_name(const struct summary *summary, const struct total *total);
bool summary_has_devices(const struct summary *summary, enum layer layer);

/* summary_devices.c */
void summarize_failure(struct summary *summary);
void summarize_overheads(struct summary *summary);

/* summary_findings.c */
void summarize_findings(struct summary *summary);

/* summary_resident.c */
void summarize_resident(struct summary *summary);

/* summary_places.c: "function (file:line) <- caller <- ...", for a stack section's row. Free it. */
char *summary_describe_stack(struct summary *summary, const struct table *table, size_t row);
/* The same, after the layer, device and process where those are not plain. */
char *summary_describe(struct summary *summary, const struct table *table, size_t row);
/* The same for rows shown together: those alike in their first `columns` get their own frame. */
char **summary_describe_apart(struct summary *summary, const struct table *table,
                              const size_t *rows, unsigned count, size_t columns);
/* The innermost frame that `other` lacks, by choice a named one and no wrapper. Free it. */
char *summary_own_frame(const struct table *table, size_t row, size_t other);
/* " in NAME (PID N)" where there is more than one process. Free it. */
char *summary_which_process(const struct summary *summary, const struct ledger *ledger);

/* summary_sentences.c: findings for the rows that the screen shows as columns. */
void sentence_of_growth(struct summary *summary, const struct table *table, size_t row);
void sentence_of_peak(struct summary *summary, const struct table *table, size_t row);
/* `all` and `bytes` are the sums of the row's layer. */
void sentence_of_left(struct summary *summary, const struct table *table, size_t row,
                      struct amount all);
void sentence_of_estimate(struct summary *summary, const struct table *table, size_t row,
                          uint64_t bytes, const char *caveat);

/* summary_stacks.c */
void summarize_growth(struct summary *summary);
void summarize_where(struct summary *summary);
void summarize_left(struct summary *summary);

static inline const struct ledger *summary_ledger(const struct summary *summary,
                                                  const struct table *table, size_t row)
{
    return replay_ledger(summary->replay, table_number(table, row, "ledger"));
}

/* Whether heap blocks under a threshold went unrecorded, and whether they were sampled. */
static inline uint64_t summary_threshold(const struct summary *summary)
{
    uint64_t threshold = catalog_info_number(summary->catalog, INFO_THRESHOLD);
    return threshold > 1 ? threshold : 0;
}

static inline uint64_t summary_sample_interval(const struct summary *summary)
{
    return catalog_info_number(summary->catalog, INFO_SAMPLE_INTERVAL);
}
