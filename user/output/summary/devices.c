/* The paragraphs of the summary on failed requests, and on what pools and drivers hold back. */
#include "output/summary/parts.h"

#include <string.h>

#include "base/units.h"
#include "session/layers.h"

static bool has_role(const struct table *table, size_t row, const char *role)
{
    return !strcmp(table_text(table, row, "ROLE"), role);
}

/*
 * The last is the likeliest to have ended the program, and the outermost of those that one request
 * causes. Programs try mappings that they can do without, so those count only if the run went ill.
 */
static bool find_last_failure(const struct summary *summary, const struct table *table,
                              size_t *last)
{
    bool found = false, went_ill = catalog_info_number(summary->catalog, INFO_TARGET_STATUS);
    for (size_t row = 0; row < table_rows(table); row++) {
        enum layer layer = summary_ledger(summary, table, row)->layer;
        if (!has_role(table, row, "request") ||
            (!went_ill && (layer == LAYER_MAPPING || layer == LAYER_DRIVER)))
            continue;
        if (!found ||
            table_number(table, row, "latest time") >= table_number(table, *last, "latest time"))
            *last = row;
        found = true;
    }
    return found;
}

static void put_block(struct summary *summary, const struct table *table, size_t row,
                      enum importance importance)
{
    g_autofree char *place = summary_describe_stack(summary, table, row);
    screen_line(summary->screen, importance, "  %10s  %-8s %s",
                SIZE_TEXT(table_number(table, row, "BYTES")), table_text(table, row, "ROLE"),
                place);
}

void summarize_failure(struct summary *summary)
{
    const struct table *table = tables_find(summary->tables, "OUT OF MEMORY");
    size_t request = 0;
    if (!find_last_failure(summary, table, &request))
        return;
    const struct ledger *ledger = summary_ledger(summary, table, request);
    g_autofree char *name = summary_ledger_name(summary, ledger->total);
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "OUT OF MEMORY: a request failed in %s at %.2f s, with %s live", name,
                    (double)table_number(table, request, "TIME (ns)") / NS_PER_SECOND,
                    SIZE_TEXT(table_number(table, request, "LIVE BYTES")));
    if (summary->catalog->process_count > 1)
        g_string_append_printf(title, " in PID %u", (unsigned)table_number(table, request, "PID"));
    if (ledger->figures.failures > 1)
        g_string_append_printf(title, " (%s failures)", COUNT_TEXT(ledger->figures.failures));
    screen_gap(summary->screen);
    screen_line(summary->screen, ESSENTIAL, "%s", title->str);
    findings_add(summary->findings, FINDING_FAILURE, table, request, "%s. It asked for %s.",
                 title->str, SIZE_TEXT(table_number(table, request, "BYTES")));
    put_block(summary, table, request, ESSENTIAL);
    for (size_t row = request + 1; row < table_rows(table) && !has_role(table, row, "request");
         row++)
        if (!has_role(table, row - 1, table_text(table, row, "ROLE")))
            put_block(summary, table, row, has_role(table, row, "largest") ? ESSENTIAL : USEFUL);
}

/* The row with the most in `column`, if any has more than nothing. */
static bool find_greatest(const struct table *table, const char *column, size_t *greatest)
{
    uint64_t most = 0;
    for (size_t row = 0; row < table_rows(table); row++) {
        if (table_number(table, row, column) > most) {
            most = table_number(table, row, column);
            *greatest = row;
        }
    }
    return most;
}

void summarize_overheads(struct summary *summary)
{
    static const struct {
        const char *title, *label, *part, *whole, *at_end;
    } KINDS[] = {
        {"POOL RESERVE", "Reserved but unused", "UNUSED AT PEAK", "RESERVED AT PEAK",
         "UNUSED AT END"},
        {"DRIVER MEMORY", "Explained by no API call", "UNEXPLAINED AT PEAK", "DRIVER AT PEAK",
         "UNEXPLAINED AT END"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        const struct table *table = tables_find(summary->tables, KINDS[i].title);
        size_t row = 0;
        if (!find_greatest(table, KINDS[i].part, &row) &&
            !find_greatest(table, KINDS[i].at_end, &row))
            continue;
        g_autofree char *text = g_strdup_printf(
            "%s: %s of %s at the %s %s peak, %s at the end", KINDS[i].label,
            SIZE_TEXT(table_number(table, row, KINDS[i].part)),
            SIZE_TEXT(table_number(table, row, KINDS[i].whole)), table_text(table, row, "LAYER"),
            table_text(table, row, "DEVICE"), SIZE_TEXT(table_number(table, row, KINDS[i].at_end)));
        screen_line(summary->screen, ESSENTIAL, "  %s", text);
        findings_add(summary->findings, FINDING_OTHER, NULL, 0, "%s.", text);
    }
}
