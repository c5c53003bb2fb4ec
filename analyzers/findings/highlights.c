#include "analyzers/findings/highlights.h"

#include <string.h>

#include "analyzers/core/describe.h"
#include "analyzers/core/trend.h"
#include "analyzers/leaks/step_leaks.h"
#include "analyzers/usage/process_memory.h"

#define MIN_NOTABLE_MAPPINGS (8 * MIB)
/* A growing stack is named from a hundredth of its process's peak, kept within these bounds. */
#define MIN_NOTABLE_GROWTH (16 * KIB)
#define ALWAYS_NOTABLE_GROWTH MIB
/* Places that begin alike for this long look the same in a row of the summary. */
#define VISIBLE_COLUMNS 66

#define HOST_LAYERS (1U << LAYER_HEAP | 1U << LAYER_MAPPING)

typedef bool row_filter(const struct analysis *analysis, const struct stack_row *row);

static bool is_notably_growing(const struct analysis *analysis, const struct stack_row *row)
{
    uint64_t peak = MAX(row->ledger->figures.peak_bytes,
                        process_peak(analysis->memory, row->ledger->image)->rss);
    return row->is_growing &&
           (analysis->is_attached ||
            row->amount.bytes >= CLAMP(peak / 100, MIN_NOTABLE_GROWTH, ALWAYS_NOTABLE_GROWTH));
}

static bool has_levelled_off(G_GNUC_UNUSED const struct analysis *analysis,
                             const struct stack_row *row)
{
    return row->detail == VERDICT_LEVELLED_OFF;
}

static bool goes_before(const struct stack_row *a, const struct stack_row *b)
{
    if (a->rank != b->rank)
        return a->rank < b->rank;
    return a->is_growing ? a->rate > b->rate : a->amount.bytes > b->amount.bytes;
}

/* Up to `max` rows in `layers`, with no places yet. `wanted` may be NULL. */
static struct pick pick_rows(struct analysis *analysis, enum section_id id, unsigned layers,
                             unsigned max, row_filter *wanted)
{
    const struct stack_section *section = analysis->sections[id];
    struct pick pick = {0};
    for (guint i = 0; i < section->rows->len; i++) {
        const struct stack_row *row = STACK_ROW(section, i);
        enum layer layer = row->ledger->layer;
        /* The mappings under the heap would only repeat what its blocks show. */
        bool repeats_heap = layer != analysis->main_layer && stack_row_backs_heap(analysis, row);
        if (!(layers & 1U << layer) || repeats_heap || (wanted && !wanted(analysis, row)))
            continue;
        unsigned place = pick.count;
        pick.count = MIN(pick.count + 1, max);
        for (; place > 0 && goes_before(row, pick.rows[place - 1]); place--)
            if (place < max)
                pick.rows[place] = pick.rows[place - 1];
        if (place < max)
            pick.rows[place] = row;
    }
    /* The summary outlasts the section's rows. */
    for (unsigned i = 0; i < pick.count; i++)
        pick.rows[i] = ANALYSIS_COPY(analysis, *pick.rows[i]);
    return pick;
}

static struct pick with_places(struct analysis *analysis, struct pick pick)
{
    for (unsigned i = 0; i < pick.count; i++)
        pick.places[i] = describe_place(analysis, pick.rows[i]->ledger, pick.rows[i]->stack, NULL);
    return pick;
}

/* The same, but each of those that look alike also gets a frame that tells it apart. */
static struct pick with_distinct_places(struct analysis *analysis, struct pick pick)
{
    struct pick plain = pick = with_places(analysis, pick);
    for (unsigned i = 0; i < pick.count; i++) {
        const struct stack_row *row = pick.rows[i];
        g_autofree char *via = NULL;
        for (unsigned j = 0; j < pick.count && !via; j++) {
            if (j == i || strncmp(plain.places[i], plain.places[j], VISIBLE_COLUMNS) != 0)
                continue;
            g_autoptr(GArray) own =
                call_stacks_frames(analysis->stacks, row->ledger->layer, row->stack);
            g_autoptr(GArray) others =
                call_stacks_frames(analysis->stacks, row->ledger->layer, pick.rows[j]->stack);
            via = describe_own_frame(own, others);
        }
        pick.places[i] = describe_place(analysis, row->ledger, row->stack, via);
    }
    return pick;
}

static void pick_growth(struct analysis *analysis, struct highlights *highlights)
{
    bool attached = analysis->is_attached;
    struct pick growing = pick_rows(analysis, SECTION_GROWTH, ALL_LAYERS, attached ? MAX_PICKED : 1,
                                    is_notably_growing);
    /* In a short run, whatever is being built when the program ends is growing. */
    highlights->shows_growth =
        attached || (growing.count && analysis->replay->time >= NS_PER_SECOND);
    if (highlights->shows_growth)
        highlights->growing = with_places(analysis, growing);
    if (attached)
        highlights->levelled_off =
            with_places(analysis, pick_rows(analysis, SECTION_GROWTH, 1U << analysis->main_layer, 1,
                                            has_levelled_off));
}

static void pick_peaks(struct analysis *analysis, struct highlights *highlights)
{
    unsigned main_layer = 1U << analysis->main_layer;
    struct pick peak = pick_rows(analysis, SECTION_AT_PEAK, main_layer, MAX_PICKED, NULL);
    highlights->peak = with_distinct_places(analysis, peak);

    struct pick heap = pick_rows(analysis, SECTION_AT_PEAK, 1U << LAYER_HEAP, 1, NULL);
    if (peak.count && heap.count && analysis->main_layer >= LAYER_POOL) {
        heap.places[0] = describe_stack(analysis, heap.rows[0]->ledger, heap.rows[0]->stack, NULL);
        highlights->heap_peak = heap;
    }

    /* Worth a line only where churn dwarfs what is held. */
    struct pick busy = pick_rows(analysis, SECTION_TOP_ALLOCATORS, main_layer, 1, NULL);
    if (peak.count && busy.count && busy.rows[0]->amount.bytes / 2 > peak.rows[0]->amount.bytes)
        highlights->busiest = with_places(analysis, busy);

    /*
     * A program with a garbage collector or arenas of its own keeps most memory beside the heap.
     * RSS decides, as threads' stacks and other mappings may never be touched.
     */
    const uint64_t *rises = analysis->memory->largest_causes;
    if (analysis->main_layer == LAYER_HEAP &&
        rises[RSS_MAPPINGS] > MAX(rises[RSS_LIVE_BLOCKS], MIN_NOTABLE_MAPPINGS))
        highlights->mapped_peak = with_distinct_places(
            analysis, pick_rows(analysis, SECTION_AT_PEAK, 1U << LAYER_MAPPING, MAX_PICKED, NULL));
}

static void pick_left(struct analysis *analysis, struct highlights *highlights)
{
    enum layer layer = analysis->main_layer;
    struct pick left = pick_rows(analysis, SECTION_LIVE_AT_END, 1U << layer, MAX_PICKED, NULL);
    struct pick device =
        pick_rows(analysis, SECTION_LIVE_AT_END, 1U << LAYER_DEVICE & ~(1U << layer), 1, NULL);
    struct pick small =
        pick_rows(analysis, SECTION_SMALL_BLOCKS, ALL_LAYERS, layer >= LAYER_POOL ? 1 : 2, NULL);
    struct pick other =
        pick_rows(analysis, SECTION_LIVE_AT_END, HOST_LAYERS & ~(1U << layer), 1, NULL);
    highlights->shows_left = !analysis->is_attached || left.count || small.count || other.count;
    if (!highlights->shows_left)
        return;
    highlights->left = with_distinct_places(analysis, left);
    highlights->device_left = with_places(analysis, device);
    highlights->small_left = with_places(analysis, small);
    highlights->other_left = with_places(analysis, other);
}

/* In the order of the summary, so that the first unnamed module is the first one shown. */
static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    struct highlights *highlights = ANALYSIS_COPY(analysis, (struct highlights){0});
    if (analysis->is_attached)
        pick_growth(analysis, highlights);
    pick_peaks(analysis, highlights);
    pick_left(analysis, highlights);
    /* Steps tell a leak from start-up better than the clock does. */
    if (!analysis->is_attached && step_leaks_no_verdict(analysis))
        pick_growth(analysis, highlights);
    analysis->highlights = highlights;
    highlights_add_findings(analysis);
}

const struct analyzer highlights_analyzer = {.finish = finish};
