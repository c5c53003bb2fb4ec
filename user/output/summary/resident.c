/* Requested memory against resident memory. */
#include "output/summary/parts.h"

#include <string.h>

#include "base/units.h"

/* Smaller differences are not worth a line. */
#define MIN_UNTOUCHED (16 * MIB)
#define MIN_GROWTH MIB

static const struct {
    const char *column, *words;
} CAUSES[] = {
    {"LIVE BLOCKS", "live blocks"}, {"ALLOCATOR KEEPS", "memory the allocator keeps"},
    {"MAPPINGS", "mappings"},       {"FILES", "code and files"},
    {"UNEXPLAINED", "unexplained"},
};

/* " in NAME (PID N)" where there is more than one process. Free it. */
static char *which_process(const struct summary *summary, const struct table *table, size_t row)
{
    if (summary->catalog->process_count < 2)
        return g_strdup("");
    return g_strdup_printf(" in %s (PID %u)", table_text(table, row, "PROCESS"),
                           (unsigned)table_number(table, row, "PID"));
}

static uint64_t peak_asked(const struct replay *replay, uint32_t image, enum layer layer)
{
    for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
         ledger = ledger->next_of_image)
        if (ledger->layer == layer)
            return ledger->figures.peak_bytes;
    return 0;
}

static void put_peak(struct summary *summary, const struct table *memory)
{
    size_t largest = 0, emptiest = 0;
    uint64_t most_rss = 0, most_untouched = 0;
    for (size_t row = 0; row < table_rows(memory); row++) {
        if (strcmp(table_text(memory, row, "WHEN"), "peak") != 0)
            continue;
        uint64_t rss = table_number(memory, row, "RSS");
        uint64_t asked =
            peak_asked(summary->replay, table_number(memory, row, "image"), summary->layer);
        if (rss > most_rss) {
            most_rss = rss;
            largest = row;
        }
        if (asked / 2 > rss + table_number(memory, row, "SWAP") && asked - rss > most_untouched) {
            most_untouched = asked - rss;
            emptiest = row;
        }
    }

    bool untouched = most_untouched >= MAX(MIN_UNTOUCHED, most_rss / 2);
    g_autofree char *process = which_process(summary, memory, untouched ? emptiest : largest);
    uint64_t rss = table_number(memory, untouched ? emptiest : largest, "RSS");
    if (untouched)
        summary_say(summary, FINDING_RESIDENT,
                    "  Most of what was asked for was never resident%s: RSS peaked at %s, "
                    "against %s.",
                    process, SIZE_TEXT(rss), SIZE_TEXT(rss + most_untouched));
    else
        summary_say(summary, FINDING_RESIDENT, "  Resident memory (RSS) peaked at %s%s.",
                    SIZE_TEXT(rss), process);
}

/* The end tells most, unless the process had given most of its growth back by then. */
static size_t most_telling_row(const struct table *growth)
{
    size_t best = 0;
    uint64_t most = 0;
    for (size_t row = 0; row < table_rows(growth); row++) {
        bool at_end = !strcmp(table_text(growth, row, "WHEN"), "end");
        uint64_t weight = table_number(growth, row, "GROWTH") / (at_end ? 1 : 2);
        if (weight >= most) {
            most = weight;
            best = row;
        }
    }
    return best;
}

/* Without the heap layer all that the allocator maps is put down to it, blocks included. */
static const char *cause_words(const struct summary *summary, const char *column, const char *words)
{
    unsigned missing = ~catalog_layers(summary->catalog);
    if (!strcmp(column, "ALLOCATOR KEEPS") && missing & 1U << LAYER_HEAP)
        return "the heap";
    if (!strcmp(column, "UNEXPLAINED") && missing & (1U << LAYER_HEAP | 1U << LAYER_MAPPING))
        return "outside the recorded layers";
    return words;
}

static void put_causes(struct summary *summary, const struct table *growth)
{
    size_t row = most_telling_row(growth);
    uint64_t bytes = table_number(growth, row, "GROWTH");
    if (bytes < MIN_GROWTH) {
        if (summary->attached)
            screen_line(summary->screen, USEFUL, "  RSS grew by less than %s.",
                        SIZE_TEXT(MIN_GROWTH));
        return;
    }
    g_autoptr(GString) parts = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(CAUSES); i++) {
        uint64_t part = table_number(growth, row, CAUSES[i].column);
        if (part >= bytes / 50)
            g_string_append_printf(parts, "%s%s %s", parts->len ? ", " : "", SIZE_TEXT(part),
                                   cause_words(summary, CAUSES[i].column, CAUSES[i].words));
    }
    bool unseen = summary_threshold(summary) && !summary_sample_interval(summary);
    g_autofree char *process = which_process(summary, growth, row);
    summary_say(summary, FINDING_RESIDENT, "  RSS had grown by %s%s at %s: %s%s.", SIZE_TEXT(bytes),
                process,
                strcmp(table_text(growth, row, "WHEN"), "end") != 0 ? "its highest reading"
                                                                    : "the end",
                parts->str, unseen ? " (blocks under the threshold are not told apart)" : "");
}

static void put_tree(struct summary *summary, const struct table *tree)
{
    uint64_t pss = table_number(tree, 0, "PEAK PSS");
    uint64_t copied = table_number(tree, 0, "PEAK COPY-ON-WRITE");
    if (pss && summary->catalog->process_count > 1)
        summary_say(summary, FINDING_RESIDENT,
                    "  All processes together peaked at %s (PSS: shared pages count once).",
                    SIZE_TEXT(pss));
    if (copied >= MIN_GROWTH)
        summary_say(summary, FINDING_RESIDENT,
                    "  Copy-on-write took up to %s at once: inherited pages that were written to.",
                    SIZE_TEXT(copied));
}

void summarize_resident(struct summary *summary)
{
    const struct table *memory = tables_find(summary->tables, "PROCESS MEMORY");
    const struct table *growth = tables_find(summary->tables, "RSS GROWTH");
    if (!table_rows(memory))
        return;
    put_peak(summary, memory);
    put_causes(summary, growth);
    put_tree(summary, tables_find(summary->tables, "PROCESS TREE"));
}
