/* Findings on resident memory. */
#include "analyzers/core/describe.h"
#include "analyzers/usage/process_memory.h"

/* Less than this beyond the live blocks does not change the answer. */
#define MIN_NOTABLE (16 * MIB)
#define MIN_COPIED (8 * MIB)

#define add_fact(analysis, ...) \
    findings_add_text((analysis)->findings, FINDING_RESIDENT, TOPIC_RESIDENT, __VA_ARGS__)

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
    add_fact(analysis, "RSS had grown by %s%s at %s: %s%s.", SIZE_TEXT(growth->bytes),
             describe_process(analysis, growth->image),
             growth->is_at_end ? "the end" : "its highest reading", parts->str,
             unseen ? " (blocks under the threshold are not told apart)" : "");
}

static void judge_copies(struct analysis *analysis, const struct process_memory *memory)
{
    if (memory->peak_copied >= MAX(MIN_COPIED, memory->peak_pss / 10))
        analysis_add_finding(analysis, FINDING_COPY_ON_WRITE, NULL, 0, memory->peak_copied,
                             "Copy-on-write took up to %s at once: child processes wrote to pages "
                             "that they had inherited.",
                             SIZE_TEXT(memory->peak_copied));
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct process_memory *memory = analysis->memory;
    const struct rss_growth *growth = &memory->main_growth;
    if (!memory->largest)
        return;
    add_fact(analysis, "Resident memory (RSS) peaked at %s%s.",
             SIZE_TEXT(process_peak(memory, memory->largest)->rss),
             describe_process(analysis, memory->largest));
    uint64_t beyond = growth->causes[RSS_ALLOCATOR] + growth->causes[RSS_UNEXPLAINED];
    /* What the allocator keeps of the final clean-up is of no interest. */
    const struct ledger *heap = next_ledger(analysis->replay, growth->image, LAYER_HEAP, NULL);
    bool has_cleaned_up =
        growth->is_at_end && heap &&
        (heap->usage.live_bytes < heap->usage.peak_bytes / 50 ||
         analysis->replay->time < NS_PER_SECOND) &&
        catalog_image(&analysis->replay->catalog, growth->image)->end_reason == IMAGE_EXITED;
    bool has_host_layer =
        catalog_layers(&analysis->replay->catalog) & (1U << LAYER_HEAP | 1U << LAYER_MAPPING);
    if (beyond >= MAX(MIN_NOTABLE, growth->bytes / 3) && !has_cleaned_up && has_host_layer)
        judge_growth(analysis, growth);
    if (memory->peak_pss && analysis->replay->catalog.process_count > 1)
        add_fact(analysis, "All processes together peaked at %s (PSS: shared pages count once).",
                 SIZE_TEXT(memory->peak_pss));
    judge_copies(analysis, memory);
}

const struct analyzer resident_analyzer = {.finish = finish};
