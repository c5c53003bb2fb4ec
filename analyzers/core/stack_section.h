/* What the stack sections share: one row type, merging by printed stack, ranking and the cutoff. */
#pragma once

#include "analyzers/core/analyzer.h"

#define MAX_FURTHER_COLUMNS 7

/* A ledger's rows are ordered by least `rank`, then by greatest `rate`, then by size. */
struct stack_row {
    const struct ledger *ledger; /* this and `stack` are filled in from the site */
    uint32_t stack;
    uint32_t site; /* any of those that print alike */
    uint32_t rank;
    bool is_estimated, is_growing;
    uint64_t rate;
    struct amount amount;
    union { /* the section's own */
        uint64_t detail;
        const void *details;
    };
};

struct stack_section {
    enum section_id id;
    const char *title;
    const char *further_columns[MAX_FURTHER_COLUMNS + 1];
    void (*put_further)(const struct analysis *analysis, struct table *table,
                        const struct stack_row *row);
    /* Filled in by the functions below. */
    GArray *rows;           /* once ranked: those that made the cutoff, by ledger */
    struct amount *totals;  /* by ledger, of every row offered */
    guint ranked;           /* rows that the latest ranking kept */
    struct stack_row loser; /* one that it dropped: no worse row of that ledger has a chance */
};

#define STACK_ROW(section, index) (&g_array_index((section)->rows, struct stack_row, index))

/* Adds a section to the results. Offer it its rows, and then rank it. */
struct stack_section *stack_section_add(struct analysis *analysis, struct stack_section section);
/* Returns the row with its ledger and stack. */
struct stack_row stack_section_offer(const struct analysis *analysis, struct stack_section *section,
                                     struct stack_row row);
void stack_section_rank(const struct analysis *analysis, struct stack_section *section);

/* Fills in the `amount` and `detail` that a site adds to its row; they start at zero. */
typedef void site_measure(const struct analysis *analysis, void *state, uint32_t site,
                          struct stack_row *row);
/* All three steps, for a section that sums a measure. */
const struct stack_section *stack_section_sum(struct analysis *analysis,
                                              struct stack_section section, site_measure *measure,
                                              void *state);

/* The sum over a layer, with the rows that the cutoff left out. */
struct amount stack_section_total(const struct analysis *analysis, enum section_id id,
                                  enum layer layer);

/* Adds its table to the analysis, with a row for each of its own. */
const struct table *stack_section_tabulate(struct analysis *analysis,
                                           const struct stack_section *section);

#define STACK_COLUMNS \
    "FUNCTION", "SOURCE", "MODULE", "PID", "LAYER", "DEVICE", "COUNT", "BYTES", "CALL STACK"
#define MAX_LISTED_STACKS 20000

struct listed_stack {
    const struct ledger *ledger;
    uint32_t stack;
};

/*
 * Puts their cells. Returns the value for a hidden column "stack", by which the page finds the
 * frames: the place among the analysis's `listed_stacks`, from 1; or 0.
 */
uint32_t stack_cells_put(const struct analysis *analysis, struct table *table,
                         const struct ledger *ledger, uint32_t stack, struct amount amount);

static inline bool stack_row_backs_heap(const struct analysis *analysis,
                                        const struct stack_row *row)
{
    return replay_site(analysis->replay, row->site)->flags & BLOCK_BACKS_HEAP;
}
