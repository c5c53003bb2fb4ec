/* The summary of a job's ranks. */
#include "analyzers/compare/ranks.h"
#include "output/summary/parts.h"
#include "session/layers.h"

#define MAX_RANKS 8

void summarize_ranks(FILE *stream, const struct ranks *ranks, const GArray *findings)
{
    const struct rank_row *focus = ranks->focus;
    OWNED(screen) *screen = screen_new();
    g_autofree char *title =
        g_strdup_printf("Ranks: %s %s", layer_name(focus->layer), focus->family);
    screen_line(screen, ESSENTIAL, "%-30s %11s %13s %13s", title, "peak", "live at end",
                "allocated");
    unsigned hidden = 0, shown = 0;
    for (guint i = 0; i < ranks->rows->len; i++) {
        const struct rank_row *row = SLOT(ranks->rows, struct rank_row, i);
        if (row->layer != focus->layer || row->family != focus->family)
            continue;
        if (shown++ >= MAX_RANKS && row != focus) {
            hidden++;
            continue;
        }
        screen_line(screen, ESSENTIAL, "  %5u on %-19.19s %11s %13s %13s%s%s", row->rank,
                    row->host ?: "", ESTIMATE_TEXT(row->figures[RANK_PEAK], row->is_estimated),
                    ESTIMATE_TEXT(row->figures[RANK_LIVE], row->is_estimated),
                    ESTIMATE_TEXT(row->allocated_bytes, row->is_estimated),
                    row->differing < RANK_FIGURES ? "   differs" : "",
                    row->is_complete ? "" : "   incomplete");
    }
    if (hidden)
        screen_line(screen, ESSENTIAL, "  and %u more in report.csv", hidden);

    const struct finding *finding = findings_find(findings, TOPIC_RANKS);
    screen_sentence(screen, ESSENTIAL, "%s",
                    finding ? finding->brief : "No rank differs from the others.");
    if (finding && finding->place.function)
        screen_sentence(screen, ESSENTIAL, "  Most of the difference: %.80s %s",
                        finding->place.function, finding->place.source);
    screen_print(screen, stream);
    fputc('\n', stream);
}
