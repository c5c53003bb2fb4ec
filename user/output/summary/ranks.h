/* The ranks of a job side by side, on the terminal. */
#pragma once

#include "output/summary/page_findings.h"

/* Both take the table RANKS. The row of the rank that differs most plainly, or else any. */
size_t summary_ranks_focus(const struct table *ranks);
void summary_ranks_print(FILE *stream, const struct table *ranks);
/* The rank that differs, if one does. */
void summary_ranks_add_finding(struct findings *findings, const struct table *ranks);
