/* What the analyzers have put forward in FINDINGS. */
#include "output/summary/parts.h"

void summarize_findings(struct summary *summary)
{
    const struct table *table = tables_find(summary->tables, "FINDINGS");
    if (!table)
        return;
    screen_gap(summary->screen);
    for (size_t row = 0; row < table_rows(table); row++) {
        screen_sentence(summary->screen, ESSENTIAL, "%s", table_text(table, row, "FINDING"));
        findings_add(summary->findings, table_number(table, row, "kind"), table, row, "%s",
                     table_text(table, row, "FINDING"));
        if (!table_number(table, row, "ledger"))
            continue;
        g_autofree char *place = summary_describe(summary, table, row);
        screen_line(summary->screen, ESSENTIAL, "  %s", place);
    }
}
