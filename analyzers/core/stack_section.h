/* What the stack sections share: merging by printed stack, ranking, the cutoff and the columns. */
#pragma once

#include "analyzers/core/analyzer.h"

/* A ledger's rows are ordered by least `rank`, then by greatest `rate`, then by size. */
struct stack_row {
    uint32_t site; /* any of those that print alike */
    uint32_t rank;
    uint64_t rate;
    struct amount amount;
    uint64_t detail; /* for the section's further columns */
};

struct stack_section {
    const char *title;
    const char *const *further_columns; /* ending in NULL; or NULL */
    void (*put_further)(const struct analysis *analysis, struct table *table,
                        const struct stack_row *row);
};

/* A new table with the columns that all stack sections start with, and a row's cells for them. */
struct table *stack_table_add(struct analysis *analysis, const char *title);
/* Returns the offset in CALL STACK of what follows FUNCTION. */
size_t stack_cells_put(const struct analysis *analysis, struct table *table,
                       const struct ledger *ledger, uint32_t stack, struct amount amount);

/* Keeps the rows that make the cutoff. */
struct ranking;

struct ranking *ranking_new(struct analysis *analysis);
void ranking_offer(struct ranking *ranking, const struct stack_row *row);
/*
 * Adds the section to the report, and frees `ranking`. Its hidden columns are "ledger", "site",
 * "rank", "callers" (the offset in CALL STACK of what follows FUNCTION), and "ledger count" and
 * "ledger bytes" (the sums of that ledger's rows before the cutoff).
 */
void ranking_finish(struct ranking *ranking, const struct stack_section *section);

/* Fills in the `amount` and `detail` that a site adds to its row; they start at zero. */
typedef void site_measure(const struct analysis *analysis, void *state, uint32_t site,
                          struct stack_row *row);

/* A section that sums a measure, largest first. */
void stack_section_add(struct analysis *analysis, const struct stack_section *section,
                       site_measure *measure, void *state);
