/* Findings on resident memory. */
#include <inttypes.h>

#include "analyzers/core/describe.h"
#include "analyzers/findings/free_memory.h"
#include "analyzers/usage/process_memory.h"
#include "analyzers/usage/residency.h"
#include "replay/advice.h"

/* Less than this beyond the live blocks does not change the answer. */
#define MIN_NOTABLE (16 * MIB)
#define MIN_COPIED (8 * MIB)
/* The summary names this many kinds at most, each from this part of RSS. */
#define MAX_KINDS 4
#define MIN_KIND_PART 30

#define add_fact(analysis, ...) \
    findings_add_text((analysis)->findings, FINDING_RESIDENT, TOPIC_RESIDENT, __VA_ARGS__)

/* What neither the findings on blocks nor those on mappings account for. */
static uint64_t beyond_blocks(const struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    const struct resident_record *totals = &snapshot->resident->totals;
    const uint64_t *bytes = totals->bytes;
    return bytes[RESIDENT_ALLOCATOR_OVERHEAD] + bytes[RESIDENT_THREAD_STACKS] +
           bytes[RESIDENT_STATIC_DATA] + totals->unrecorded + totals->file_copies +
           (free_memory_is_kept(analysis, snapshot) ? bytes[RESIDENT_ALLOCATOR_FREE] : 0);
}

static bool is_notable(const struct resident_results *resident, uint64_t bytes)
{
    return bytes >= MAX(MIN_NOTABLE, resident->rss / 4);
}

static int largest_first(const void *left, const void *right, void *pointer)
{
    const uint64_t *bytes = pointer;
    return COMPARE(bytes[*(const int *)right], bytes[*(const int *)left]);
}

static void append_kind(GString *text, const struct resident_results *resident,
                        enum resident_kind kind)
{
    const struct resident_record *totals = &resident->totals;
    g_string_append_printf(text, "%s%s%s ", text->len ? ", " : "",
                           totals->is_estimated && kind <= RESIDENT_ALLOCATOR_FREE ? "~" : "",
                           SIZE_TEXT(totals->bytes[kind]));
    if (kind == RESIDENT_THREAD_STACKS)
        g_string_append_printf(text, "in %s thread stack%s", COUNT_TEXT(totals->stacks),
                               plural(totals->stacks));
    else
        g_string_append(text, RESIDENT_KIND_NAMES[kind]);
    if (kind == RESIDENT_FILES && is_notable(resident, totals->file_copies))
        g_string_append_printf(text, " (%s privately modified)", SIZE_TEXT(totals->file_copies));
}

static void judge_kinds(struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    const struct resident_results *resident = snapshot->resident;
    const uint64_t *bytes = resident->totals.bytes;
    int order[RESIDENT_KINDS];
    for (int kind = 0; kind < RESIDENT_KINDS; kind++)
        order[kind] = kind;
    qsort_r(order, RESIDENT_KINDS, sizeof *order, largest_first, (void *)bytes);
    g_autoptr(GString) parts = g_string_new(NULL);
    for (int i = 0; i < MAX_KINDS && bytes[order[i]] >= resident->rss / MIN_KIND_PART; i++)
        append_kind(parts, resident, order[i]);
    add_fact(analysis, "RSS%s %s %s%s: %s.", describe_process(analysis, snapshot->head.image),
             analysis->is_only_snapshots ? "is" : "was", SIZE_TEXT(resident->rss),
             analysis->is_only_snapshots                       ? ""
             : resident_at_end(analysis, snapshot->head.image) ? " at the end"
                                                               : " at the last snapshot",
             parts->str);
}

static void judge_pages(struct analysis *analysis, const struct heap_snapshot *snapshot)
{
    const struct resident_results *resident = snapshot->resident;
    const struct resident_record *totals = &resident->totals;
    const char *process = describe_process(analysis, snapshot->head.image);
    /* A huge page stands for one page of 8-byte entries. */
    uint64_t page = catalog_page_bytes(&analysis->replay->catalog);
    if (is_notable(resident, totals->huge_zeros))
        add_fact(analysis,
                 "%s%s is in transparent huge pages, and about %s of that holds only zeros: one "
                 "write makes %" PRIu64
                 " MiB resident. MADV_NOHUGEPAGE would save what was never written.",
                 SIZE_TEXT(totals->huge), process, SIZE_TEXT(totals->huge_zeros),
                 page / 8 * page / MIB);
    if (totals->swap >= MAX(MIN_NOTABLE, resident->rss / 10))
        add_fact(analysis, "Another %s%s is in swap, which RSS does not count.",
                 SIZE_TEXT(totals->swap), process);
}

/* Of the process that has the most memory; or NULL. */
static const struct heap_snapshot *largest_measured(const struct analysis *analysis)
{
    const struct heap_snapshot *largest = NULL;
    uint64_t most = 0;
    for (uint32_t image = 1; image < analysis->replay->catalog.images->len; image++) {
        const struct heap_snapshot *snapshot = snapshot_in_use(analysis, image);
        const struct resident_results *resident = snapshot ? snapshot->resident : NULL;
        if (resident && resident->rss + resident->totals.swap > most) {
            most = resident->rss + resident->totals.swap;
            largest = snapshot;
        }
    }
    return largest;
}

/* A process that is killed gets no snapshot at its end. */
static void judge_unmeasured(struct analysis *analysis, uint32_t id)
{
    const struct image *image = catalog_image(&analysis->replay->catalog, id);
    const struct touched_blocks *blocks = analysis->residency->blocks;
    const struct process_memory_record *last = &touched_image(blocks, id)->last;
    struct touched_totals recorded = touched_totals(blocks, analysis->replay, id);
    uint64_t beyond = excess(last->anonymous, recorded.heap_blocks + recorded.other_mappings);
    const char *how = advice_how(&analysis->replay->catalog, NEED_MORE_SNAPSHOTS);
    if (how && image->end_reason == IMAGE_KILLED && !analysis->is_attached &&
        next_ledger(analysis->replay, id, LAYER_HEAP, NULL) &&
        beyond >= MAX(MIN_NOTABLE, last->rss / 3))
        add_fact(analysis,
                 "At the end, %s of it was in no live block. To measure what that is, record %s.",
                 SIZE_TEXT(beyond), how);
}

static void judge_copies(struct analysis *analysis, const struct process_memory *memory)
{
    if (memory->peak_copied >= MAX(MIN_COPIED, memory->peak_pss / 10))
        analysis_add_finding(analysis, FINDING_COPY_ON_WRITE, NULL, 0, memory->peak_copied,
                             "Copy-on-write took up to %s at once: child processes wrote to pages "
                             "that they had inherited.%s",
                             SIZE_TEXT(memory->peak_copied),
                             analysis->replay->catalog.has_python
                                 ? " In Python, even reading an object writes its reference count."
                                 : "");
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct process_memory *memory = analysis->memory;
    const struct heap_snapshot *snapshot = largest_measured(analysis);
    bool is_recorded = !analysis->is_only_snapshots;
    uint64_t peak = process_peak(memory, memory->largest)->rss;
    bool tells_kinds = snapshot && (!is_recorded || is_notable(snapshot->resident,
                                                               beyond_blocks(analysis, snapshot)));
    /* The peak is news unless it is about what the kinds add up to. */
    if (memory->largest && (!tells_kinds || peak - peak / 20 > snapshot->resident->rss))
        add_fact(analysis, "Resident memory (RSS) peaked at %s%s.", SIZE_TEXT(peak),
                 describe_process(analysis, memory->largest));
    if (tells_kinds)
        judge_kinds(analysis, snapshot);
    if (snapshot)
        judge_pages(analysis, snapshot);
    else if (memory->largest)
        judge_unmeasured(analysis, memory->largest);
    if (memory->peak_pss && analysis->replay->catalog.process_count > 1)
        add_fact(analysis, "All processes together peaked at %s (PSS: shared pages count once).",
                 SIZE_TEXT(memory->peak_pss));
    judge_copies(analysis, memory);
}

const struct analyzer resident_analyzer = {.finish = finish};
