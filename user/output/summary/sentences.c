/* The page's words for rows of the stack sections. It shows each one's place beside them. */
#include "output/summary/parts.h"

#include <string.h>

#include "analyzers/leaks/growth.h"
#include "base/units.h"

static const char *doubt(const struct summary *summary)
{
    return replay_is_complete(summary->replay) ? "" : " That is uncertain, as events are missing.";
}

/* "all of it" or "3.0 MiB of it (60%)". Free it. */
static char *describe_share(uint64_t part, uint64_t whole)
{
    if (part >= whole)
        return g_strdup("all of it");
    unsigned percent = (unsigned)MIN(100 * (double)part / (double)whole, 99);
    return g_strdup_printf("%s of it (%s%u%%)", SIZE_TEXT(part), percent ? "" : "under ",
                           MAX(percent, 1));
}

void sentence_of_growth(struct summary *summary, const struct table *table, size_t row)
{
    const struct ledger *ledger = summary_ledger(summary, table, row);
    bool may_be_cache = table_number(table, row, "rank") == GROWTH_MAYBE_A_CACHE;
    const char *about = strcmp(table_text(table, row, "ESTIMATED"), "yes") != 0 ? "" : "about ";
    g_autofree char *name = summary_ledger_name(summary, ledger->total);
    g_autofree char *process = summary_which_process(summary, ledger);
    findings_add(summary->findings, may_be_cache ? FINDING_POSSIBLE_LEAK : FINDING_LEAK, table, row,
                 "The %s memory from one call stack%s grows by %s%s a second, and had reached %s%s "
                 "at the end. %s%s",
                 name, process, about, SIZE_TEXT(table_number(table, row, "BYTES PER SECOND")),
                 about, SIZE_TEXT(table_number(table, row, "BYTES")),
                 may_be_cache ? "It may be a cache that is filling or replacing older blocks; "
                                "record for longer to tell."
                              : "It was still rising, as a leak would.",
                 doubt(summary));
}

void sentence_of_peak(struct summary *summary, const struct table *table, size_t row)
{
    const struct ledger *ledger = summary_ledger(summary, table, row);
    uint64_t threshold = ledger->layer == LAYER_HEAP ? summary_threshold(summary) : 0;
    g_autofree char *name = summary_ledger_name(summary, ledger->total);
    g_autofree char *process = summary_which_process(summary, ledger);
    g_autofree char *share =
        describe_share(table_number(table, row, "BYTES"), ledger->figures.peak_bytes);
    findings_add(summary->findings, FINDING_PEAK, table, row,
                 "The %s memory%s peaked at %s%s%s%s. One call stack held %s.", name, process,
                 SIZE_TEXT(ledger->figures.peak_bytes), threshold ? ", counting blocks of " : "",
                 threshold ? SIZE_TEXT(threshold) : "", threshold ? " or more" : "", share);
}

void sentence_of_left(struct summary *summary, const struct table *table, size_t row,
                      struct amount all)
{
    g_autofree char *share = describe_share(table_number(table, row, "BYTES"), all.bytes);
    findings_add(summary->findings, FINDING_LEFT, table, row,
                 "%s in %s %s%s block%s had not been freed at the end. One call stack allocated "
                 "%s.%s",
                 SIZE_TEXT(all.bytes), COUNT_TEXT(all.count), summary->attached ? "new " : "",
                 table_text(table, row, "LAYER"), plural(all.count), share, doubt(summary));
}

void sentence_of_estimate(struct summary *summary, const struct table *table, size_t row,
                          uint64_t bytes, const char *caveat)
{
    g_autofree char *share = describe_share(table_number(table, row, "BYTES"), bytes);
    findings_add(summary->findings, FINDING_LEFT, table, row,
                 "An estimated %s in blocks under %s had not been freed at the end%s. One call "
                 "stack allocated %s.",
                 SIZE_TEXT(bytes), SIZE_TEXT(summary_threshold(summary)), caveat, share);
}
