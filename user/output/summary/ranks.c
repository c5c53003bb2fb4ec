#include "output/summary/ranks.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "output/summary/screen.h"

#define MAX_RANKS 8

/* The nearest to the program's own use of memory come first. */
static const char *const LAYERS[] = {"pool", "device", "heap", "driver", "mapping"};

static bool differs(const struct table *ranks, size_t row)
{
    return *table_text(ranks, row, "figure");
}

static uint64_t own_figure(const struct table *ranks, size_t row)
{
    return table_number(ranks, row, table_text(ranks, row, "figure"));
}

static bool is_same_memory(const struct table *ranks, size_t row, size_t other)
{
    return !strcmp(table_text(ranks, row, "LAYER"), table_text(ranks, other, "LAYER")) &&
           !strcmp(table_text(ranks, row, "DEVICE"), table_text(ranks, other, "DEVICE"));
}

/* In the first layer that has one, the greatest difference; or the highest peak. SIZE_MAX if none.
 */
static size_t choose_row(const struct table *ranks, bool by_difference)
{
    size_t best = SIZE_MAX;
    uint64_t most = 0;
    for (size_t layer = 0; layer < G_N_ELEMENTS(LAYERS) && best == SIZE_MAX; layer++) {
        for (size_t row = 0; row < table_rows(ranks); row++) {
            if (strcmp(table_text(ranks, row, "LAYER"), LAYERS[layer]) != 0 ||
                (by_difference && !differs(ranks, row)))
                continue;
            uint64_t own = own_figure(ranks, row), median = table_number(ranks, row, "median");
            uint64_t weight = by_difference ? MAX(own, median) - MIN(own, median)
                                            : table_number(ranks, row, "PEAK BYTES");
            if (best == SIZE_MAX || weight > most) {
                most = weight;
                best = row;
            }
        }
    }
    return best;
}

/* Free it. */
static char *describe_difference(const struct table *ranks, size_t row)
{
    bool at_peak = !strcmp(table_text(ranks, row, "figure"), "PEAK BYTES");
    return g_strdup_printf("Rank %" PRIu64 " differs: it has %s %s, where the median rank has %s.",
                           table_number(ranks, row, "RANK"), SIZE_TEXT(own_figure(ranks, row)),
                           at_peak ? "at its peak" : "live at the end",
                           SIZE_TEXT(table_number(ranks, row, "median")));
}

static void put_verdict(struct screen *screen, const struct table *ranks, size_t row)
{
    if (!differs(ranks, row)) {
        screen_line(screen, ESSENTIAL, "No rank differs from the others.");
        return;
    }
    g_autofree char *difference = describe_difference(ranks, row);
    screen_sentence(screen, ESSENTIAL, "%s", difference);
    if (*table_text(ranks, row, "FUNCTION"))
        screen_sentence(screen, ESSENTIAL, "  Most of the difference: %.80s %s",
                        table_text(ranks, row, "FUNCTION"), table_text(ranks, row, "SOURCE"));
}

size_t summary_ranks_focus(const struct table *ranks)
{
    size_t focus = choose_row(ranks, true);
    return focus == SIZE_MAX ? choose_row(ranks, false) : focus;
}

void summary_ranks_print(FILE *stream, const struct table *ranks)
{
    size_t focus = summary_ranks_focus(ranks), hidden = 0, shown = 0;
    OWNED(screen) *screen = screen_new();
    g_autofree char *title = g_strdup_printf("Ranks: %s %s", table_text(ranks, focus, "LAYER"),
                                             table_text(ranks, focus, "DEVICE"));
    screen_line(screen, ESSENTIAL, "%-30s %11s %13s %13s", title, "peak", "live at end",
                "allocated");
    for (size_t row = 0; row < table_rows(ranks); row++) {
        if (!is_same_memory(ranks, row, focus))
            continue;
        if (shown++ >= MAX_RANKS && row != focus) {
            hidden++;
            continue;
        }
        screen_line(screen, ESSENTIAL, "  %5" PRIu64 " on %-19.19s %11s %13s %13s%s%s",
                    table_number(ranks, row, "RANK"), table_text(ranks, row, "HOST"),
                    SIZE_TEXT(table_number(ranks, row, "PEAK BYTES")),
                    SIZE_TEXT(table_number(ranks, row, "LIVE BYTES")),
                    SIZE_TEXT(table_number(ranks, row, "ALLOCATED BYTES")),
                    differs(ranks, row) ? "   differs" : "",
                    strcmp(table_text(ranks, row, "COMPLETE"), "yes") ? "   incomplete" : "");
    }
    if (hidden)
        screen_line(screen, ESSENTIAL, "  and %zu more in report.csv", hidden);
    put_verdict(screen, ranks, focus);
    screen_print(screen, stream);
    fputc('\n', stream);
}

void summary_ranks_add_finding(struct findings *findings, const struct table *ranks)
{
    size_t row = summary_ranks_focus(ranks);
    if (!differs(ranks, row))
        return;
    g_autofree char *difference = describe_difference(ranks, row);
    findings_add(findings, FINDING_RANK, ranks, row, "%s That is in %s %s memory.", difference,
                 table_text(ranks, row, "LAYER"), table_text(ranks, row, "DEVICE"));
}
