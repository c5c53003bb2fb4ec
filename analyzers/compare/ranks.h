/* RANKS: the ranks of a job side by side. Unlike an analyzer, it is given several sessions. */
#pragma once

#include "analyzers/core/analyzer.h"

enum rank_figure {
    RANK_PEAK,
    RANK_LIVE,
    RANK_FIGURES,
};

/* A rank's ledgers of one layer and one family of devices: each rank has a device of its own. */
struct rank_row {
    uint32_t rank, session; /* the latter counts ranks_add() from 0 */
    enum layer layer;
    const char *family, *host;                       /* interned */
    uint64_t figures[RANK_FIGURES], allocated_bytes; /* with small blocks */
    double margins[RANK_FIGURES];                    /* of those figures */
    bool is_estimated;
    struct figures exact; /* `allocated`, `live` and `peak_bytes` */
    uint32_t ledger, pid; /* the one with the highest peak */
    bool is_complete;
    GHashTable *lines[RANK_FIGURES]; /* that ledger's, for ranks.c alone */

    /* Set by ranks_compare(). */
    enum rank_figure differing;    /* the first that is far from its median; or RANK_FIGURES */
    uint64_t median;               /* of that figure, or else of the last */
    const char *function, *source; /* where it holds most beyond the median rank; or NULL */
};

/* For others to read only. */
struct ranks {
    GArray *rows;                 /* once compared, in the order of layer, device and rank */
    const struct rank_row *focus; /* then: the one that differs most plainly, or else any */
    guint session_count;
    GHashTable *sessions; /* from rank plus 1 */
    bool overlap;
};

struct ranks *ranks_new(void);
void ranks_free(struct ranks *ranks);
DEFINE_OWNED(ranks, ranks_free)

/* Copies what it needs from a finished analysis. */
void ranks_add(struct ranks *ranks, const struct analysis *analysis);
/* After the last has been added. False unless there are several ranks, each in one session alone.
 */
bool ranks_compare(struct ranks *ranks);
/* Once compared: makes them a result of `analysis`, with a finding if the focus differs. */
void ranks_report(const struct ranks *ranks, struct analysis *analysis);
void ranks_tabulate(const struct ranks *ranks, GPtrArray *tables);
