/* The page's `findings`, which the summaries gather as they choose what to say. */
#pragma once

#include "analyzers/core/finding.h"
#include "base/table.h"
#include "output/summary/screen.h"

struct findings;

struct findings *findings_new(void);
void findings_free(struct findings *findings);
DEFINE_OWNED(findings, findings_free)

/*
 * `findings` is NULL where no page is made. The place is that of a row, which must last as long;
 * `table` may be NULL.
 */
G_GNUC_PRINTF(5, 6)
void findings_add(struct findings *findings, enum finding_kind kind, const struct table *table,
                  size_t row, const char *format, ...);
/* An essential sentence of the screen that is also a finding, with no place. */
G_GNUC_PRINTF(4, 5)
void findings_say(struct findings *findings, struct screen *screen, enum finding_kind kind,
                  const char *format, ...);

/* The most important first. */
struct table *findings_table(struct findings *findings);
