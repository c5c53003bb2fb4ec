/* All stacks and sizes of one source line together: what findings and limits are about. */
#pragma once

#include "analyzers/core/analyzer.h"
#include "analyzers/core/trend.h"

struct source_line {
    const struct ledger *ledger;
    uint32_t first_site; /* see FOR_EACH_SITE */
    uint32_t site;       /* the one that held most, whose stack stands for the line */
    uint32_t stacks;     /* that print differently */
    bool is_estimated;
    /* It gathers all of a ledger's mappings that serve an allocator, whoever triggered them. */
    bool is_allocator;
    struct amount allocated;
    struct amount at_peak;    /* of the ledger's usage; in the mapping layer, at PEAK_OWN */
    struct amount live;       /* at the end, less what is suppressed */
    uint64_t runtime_at_peak; /* the part of `at_peak` that is suppressed as the runtime's */
    uint64_t loading_at_peak; /* the part that loading code took; see call_stacks_is_loading() */
    double touched_share;     /* see site_touched_share() */
    struct judgement growth;  /* filled in by the growth analyzer */
};

/* Sums over a ledger's lines, without the allocator's. */
struct line_totals {
    uint64_t at_peak, loading_at_peak; /* touched bytes */
    struct amount live;
};

struct lines {
    GArray *all;                /* struct source_line, in no order; --cutoff does not apply */
    struct line_totals *totals; /* by ledger */
    uint32_t *next_sites;       /* by site */
    struct peaks *own_peaks;
    struct address_map *numbers, *indexes; /* for line_of_stack() */
};

/* NULL if the ledger has no block from that line. */
const struct source_line *line_of_stack(const struct analysis *analysis,
                                        const struct ledger *ledger, uint32_t stack);
/* A site's part of the line's `at_peak`. */
struct amount line_site_at_peak(const struct analysis *analysis, const struct source_line *line,
                                uint32_t site);

/* `bytes` of the line, less what was never touched. A small part of any block may be untouched. */
static inline uint64_t line_touched_bytes(const struct source_line *line, uint64_t bytes)
{
    return line->touched_share < 0.5 ? (uint64_t)((double)bytes * line->touched_share) : bytes;
}

/* One with the line's place, for findings_add(). */
struct finding line_finding(struct analysis *analysis, enum finding_kind kind,
                            const struct source_line *line, uint64_t bytes);

#define LINE_AT(lines, index) (&g_array_index((lines)->all, struct source_line, index))
#define FOR_EACH_SITE(id, lines, line) \
    for (uint32_t id = (line)->first_site; id; (id) = (lines)->next_sites[id])
