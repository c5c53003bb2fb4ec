/* Findings on requested memory against resident memory. */
#include "analyzers/core/describe.h"
#include "analyzers/usage/process_memory.h"

/* A smaller difference is not worth a line. */
#define MIN_UNTOUCHED (16 * MIB)

#define add_fact(analysis, topic, ...) \
    findings_add_text((analysis)->findings, FINDING_RESIDENT, topic, __VA_ARGS__)

static void judge_peak(struct analysis *analysis, const struct process_memory *memory)
{
    uint32_t emptiest = 0;
    uint64_t most_rss = process_peak(memory, memory->largest)->rss, most_untouched = 0;
    for (guint image = 1; image < memory->histories->len; image++) {
        const struct process_memory_record *peak = process_peak(memory, image);
        const struct ledger *ledger =
            next_ledger(analysis->replay, image, analysis->main_layer, NULL);
        uint64_t requested = ledger ? ledger->figures.peak_bytes : 0;
        if (peak->rss && requested / 2 > peak->rss + peak->swap &&
            requested - peak->rss > most_untouched) {
            most_untouched = requested - peak->rss;
            emptiest = image;
        }
    }
    uint64_t rss = process_peak(memory, emptiest)->rss;
    if (most_untouched >= MAX(MIN_UNTOUCHED, most_rss / 2))
        add_fact(analysis, TOPIC_RESIDENT,
                 "Most of what was asked for was never resident%s: RSS peaked at %s, against %s.",
                 describe_process(analysis, emptiest), SIZE_TEXT(rss),
                 SIZE_TEXT(rss + most_untouched));
    else
        add_fact(analysis, TOPIC_RESIDENT, "Resident memory (RSS) peaked at %s%s.",
                 SIZE_TEXT(most_rss), describe_process(analysis, memory->largest));
}

/* Without the heap layer, all that the allocator maps is attributed to it, blocks included. */
static const char *cause_words(const struct catalog *catalog, enum rss_cause cause)
{
    static const char *const WORDS[RSS_CAUSES] = {"live blocks", "memory the allocator keeps",
                                                  "mappings", "code and files", "unexplained"};
    unsigned missing = ~catalog_layers(catalog);
    if (cause == RSS_ALLOCATOR && missing & 1U << LAYER_HEAP)
        return "the heap";
    if (cause == RSS_UNEXPLAINED && missing & (1U << LAYER_HEAP | 1U << LAYER_MAPPING))
        return "outside the recorded layers";
    return WORDS[cause];
}

static void judge_growth(struct analysis *analysis, const struct rss_growth *growth)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    g_autoptr(GString) parts = g_string_new(NULL);
    for (enum rss_cause cause = 0; cause < RSS_CAUSES; cause++)
        if (growth->causes[cause] >= growth->bytes / 50)
            g_string_append_printf(parts, "%s%s %s", parts->len ? ", " : "",
                                   SIZE_TEXT(growth->causes[cause]), cause_words(catalog, cause));
    bool unseen = analysis->threshold && !catalog_info_number(catalog, INFO_SAMPLE_INTERVAL);
    add_fact(analysis, TOPIC_RESIDENT, "RSS had grown by %s%s at %s: %s%s.",
             SIZE_TEXT(growth->bytes), describe_process(analysis, growth->image),
             growth->is_at_end ? "the end" : "its highest reading", parts->str,
             unseen ? " (blocks under the threshold are not told apart)" : "");
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct process_memory *memory = analysis->memory;
    if (!memory->largest)
        return;
    judge_peak(analysis, memory);
    if (memory->main_growth.bytes >= MIN_RSS_GROWTH)
        judge_growth(analysis, &memory->main_growth);
    if (memory->peak_pss && analysis->replay->catalog.process_count > 1)
        add_fact(analysis, TOPIC_PROCESS_TREE,
                 "All processes together peaked at %s (PSS: shared pages count once).",
                 SIZE_TEXT(memory->peak_pss));
    if (memory->peak_copied >= MIN_RSS_GROWTH)
        add_fact(analysis, TOPIC_PROCESS_TREE,
                 "Copy-on-write took up to %s at once: inherited pages that were written to.",
                 SIZE_TEXT(memory->peak_copied));
}

const struct analyzer resident_analyzer = {.finish = finish};
