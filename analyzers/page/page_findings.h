/* The page's `findings`, of a report or a comparison. */
#pragma once

#include "analyzers/core/finding.h"

/* What the page needs beside the finding itself. The ids are 0 where there is none. */
struct page_finding {
    uint32_t number;   /* for links to it; in a report, its row of FINDINGS */
    const char *label; /* NULL for a remark */
    uint64_t bytes;    /* in a comparison, in two's complement */
    bool is_estimated, is_change;
    uint32_t image, ledger, group;
    uint32_t line; /* in `line history` */
    uint32_t snapshot, holder;
};

struct table *page_findings_add(GPtrArray *tables);
void page_finding_put(struct table *table, const struct finding *finding,
                      const struct page_finding *shown);
