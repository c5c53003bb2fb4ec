/*
 * PROCESS MEMORY: what the kernel counts. RSS GROWTH: what its rise can be attributed to.
 * PROCESS TREE: the peaks of all processes together.
 */
#include "analyzers/usage/process_memory.h"

#include "analyzers/core/series.h"
#include "analyzers/snapshot/resident_kinds.h"
#include "analyzers/usage/residency.h"
#include "analyzers/usage/tree_memory.h"

/* What a header and padding may add to a block. */
#define BLOCK_OVERHEAD 24

enum rss_cause {
    RSS_LIVE_BLOCKS,
    RSS_ALLOCATOR,
    RSS_MAPPINGS,
    RSS_FILES,
    RSS_UNEXPLAINED,
    RSS_CAUSES,
};

/* From an image's first reading to its highest, or to its last. */
struct rss_growth {
    uint32_t image;
    bool is_at_end;
    uint64_t bytes, causes[RSS_CAUSES], copied;
};

/* The kernel's figures, and the ledgers' at that moment. */
struct reading {
    uint64_t time;
    struct process_memory_record memory;
    struct touched_totals touched;
};

struct history {
    struct reading start, highest, end;
    struct reading peak; /* its rss may be a high-water mark between two readings */
    uint64_t last_peak_rss;
    struct series anonymous, heap; /* with the same windows, from the image's start */
};

static void clear_history(void *pointer)
{
    struct history *history = pointer;
    series_clear(&history->anonymous);
    series_clear(&history->heap);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(analysis,
                         (struct process_memory){
                             analysis_slots(analysis, sizeof(struct history), clear_history),
                             .analysis = analysis,
                             .tree = ANALYSIS_KEEP(analysis, tree_memory_new(), tree_memory_free)});
}

static void note_reading(struct history *history, struct reading reading, bool is_after_shutdown)
{
    struct reading peak = reading;
    if (!history->start.memory.rss)
        history->start = reading;
    else if (reading.memory.peak_rss > history->last_peak_rss)
        peak.memory.rss = MAX(reading.memory.rss, reading.memory.peak_rss);
    if (peak.memory.rss > history->peak.memory.rss)
        history->peak = peak;
    history->last_peak_rss = reading.memory.peak_rss;
    /* The ledgers stand still from then on, and would not match it. */
    if (is_after_shutdown && history->end.memory.rss)
        return;
    if (reading.memory.rss > history->highest.memory.rss)
        history->highest = reading;
    history->end = reading;
}

static void note_level(struct history *history, const struct replay *replay,
                       const struct image *image, const struct reading *reading)
{
    const struct series_limits limits = {NS_PER_MS, 64};
    const struct ledger *heap = next_ledger(replay, image->id, LAYER_HEAP, NULL);
    uint64_t time = excess(reading->time, image->start_time);
    uint64_t bytes =
        heap ? heap->usage.live_bytes + round_bytes(heap->usage.live_blocks * BLOCK_OVERHEAD) : 0;
    series_add(&history->anonymous, limits,
               (struct series_point){time, reading->memory.anonymous, 0});
    series_add(&history->heap, limits, (struct series_point){time, bytes, 0});
}

uint64_t process_time_near(const struct analysis *analysis, uint32_t image,
                           struct memory_level level, uint64_t slack, uint64_t time)
{
    const struct history *history = SLOT(analysis->memory->histories, struct history, image);
    uint64_t end = excess(time, catalog_image(&analysis->replay->catalog, image)->start_time);
    uint64_t since = end, heap = level.heap_bytes + level.heap_blocks * BLOCK_OVERHEAD;
    for (unsigned i = series_length(&history->heap); i-- > 0;) {
        const struct series_window *window = series_window(&history->anonymous, i);
        uint64_t distance = excess(level.anonymous, window->least.bytes) +
                            excess(series_window(&history->heap, i)->most.bytes, heap);
        if (window->start <= end && distance > slack)
            break;
        since = MIN(since, window->start);
    }
    return end - since;
}

static uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static uint64_t take(uint64_t *rest, uint64_t most)
{
    uint64_t part = MIN(*rest, most);
    *rest -= part;
    return part;
}

/* Private pages beyond those that are new must have been copied from a shared original. */
static uint64_t copied_bytes(const struct image *image, const struct process_memory_record *from,
                             const struct process_memory_record *to)
{
    if (image->origin != IMAGE_FORKED && image->origin != IMAGE_ATTACHED)
        return 0;
    uint64_t copied = rise(rise(from->rss - from->file, to->rss - to->file),
                           rise(from->private_dirty, to->private_dirty));
    return MIN(copied, rise(from->private_dirty, from->anonymous));
}

static void note_record(void *pointer, const struct replay *replay, const struct record *record)
{
    struct process_memory *state = pointer;
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind == RECORD_IMAGE_START) {
        tree_memory_start(state->tree, &record->image_start);
    } else if (record->kind == RECORD_IMAGE_END) {
        tree_memory_end(state->tree, record->image_end.id);
    } else if (record->kind == RECORD_PROCESS_MEMORY && memory->rss) {
        struct history *history = SLOT(state->histories, struct history, memory->image);
        const struct image *image = catalog_image(&replay->catalog, memory->image);
        struct reading reading = {
            record->time, *memory,
            touched_totals(state->analysis->residency->blocks, replay, memory->image)};
        note_reading(history, reading, image->shutdown_time != UINT64_MAX);
        if (image->shutdown_time == UINT64_MAX)
            note_level(history, replay, image, &reading);
        tree_memory_update(state->tree, memory,
                           copied_bytes(image, &history->start.memory, memory));
    }
}

/* A snapshot gives the levels. They are the rise too, where the image began empty. */
static void measure_causes(struct rss_growth *growth, uint64_t rest, const uint64_t *bytes)
{
    growth->causes[RSS_LIVE_BLOCKS] = take(&rest, bytes[RESIDENT_LIVE_BLOCKS]);
    growth->causes[RSS_ALLOCATOR] =
        take(&rest, bytes[RESIDENT_ALLOCATOR_OVERHEAD] + bytes[RESIDENT_ALLOCATOR_FREE]);
    growth->causes[RSS_MAPPINGS] = rest;
}

static struct rss_growth attribute_growth(const struct analysis *analysis,
                                          const struct image *image, const struct history *history,
                                          bool is_at_end)
{
    const struct reading *from = &history->start,
                         *to = is_at_end ? &history->end : &history->highest;
    struct rss_growth growth = {image->id, is_at_end, rise(from->memory.rss, to->memory.rss),
                                .copied = copied_bytes(image, &from->memory, &to->memory)};
    uint64_t rest = growth.bytes, blocks = rise(from->touched.heap_blocks, to->touched.heap_blocks);
    growth.causes[RSS_FILES] = take(&rest, rise(from->memory.file, to->memory.file));
    const struct resident_results *measured = resident_at_end(analysis, image->id);
    if (measured && to->time == history->end.time &&
        (image->origin == IMAGE_LAUNCHED || image->origin == IMAGE_EXECUTED)) {
        measure_causes(&growth, rest, measured->totals.bytes);
        return growth;
    }
    growth.causes[RSS_LIVE_BLOCKS] = take(&rest, blocks);
    growth.causes[RSS_ALLOCATOR] =
        take(&rest, rise(blocks, rise(from->touched.heap_backing, to->touched.heap_backing)));
    growth.causes[RSS_MAPPINGS] =
        take(&rest, rise(from->touched.other_mappings, to->touched.other_mappings));
    growth.causes[RSS_UNEXPLAINED] = rest;
    return growth;
}

const struct process_memory_record *process_peak(const struct process_memory *memory,
                                                 uint32_t image)
{
    return &g_array_index(memory->histories, struct history, image).peak.memory;
}

static void finish(void *state, struct analysis *analysis)
{
    struct process_memory *memory = state;
    const struct catalog *catalog = &analysis->replay->catalog;
    slots_reaching(memory->histories, catalog->images->len - 1);
    for (guint id = 1; id < catalog->images->len; id++) {
        const struct history *history = SLOT(memory->histories, struct history, id);
        if (history->peak.memory.rss > process_peak(memory, memory->largest)->rss)
            memory->largest = id;
    }
    memory->peak_pss = tree_memory_peak_pss(memory->tree);
    memory->peak_copied = tree_memory_peak_copied(memory->tree);
    analysis->memory = memory;
}

static void put_reading(const struct analysis *analysis, struct table *table, const char *when,
                        const struct reading *reading)
{
    const struct process_memory_record *memory = &reading->memory;
    analysis_put_process(analysis, table, memory->image);
    table_put_text(table, when);
    table_put_numbers(table, reading->time, memory->rss, memory->pss, memory->private_dirty,
                      memory->shared, memory->swap);
}

static void put_growth(const struct analysis *analysis, struct table *table,
                       struct rss_growth growth)
{
    analysis_put_process(analysis, table, growth.image);
    table_put_text(table, growth.is_at_end ? "end" : "peak");
    table_put_number(table, growth.bytes);
    for (enum rss_cause cause = 0; cause < RSS_CAUSES; cause++)
        table_put_number(table, growth.causes[cause]);
    table_put_number(table, growth.copied);
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct process_memory *memory = state;
    const struct catalog *catalog = &analysis->replay->catalog;
    struct table *readings =
        tables_add(analysis->tables, "PROCESS MEMORY", "PROCESS", "PID", "WHEN", "TIME (ns)", "RSS",
                   "PSS", "PRIVATE DIRTY", "SHARED", "SWAP");
    struct table *growth = tables_add(analysis->tables, "RSS GROWTH", "PROCESS", "PID", "WHEN",
                                      "GROWTH", "LIVE BLOCKS", "ALLOCATOR KEEPS", "MAPPINGS",
                                      "FILES", "UNEXPLAINED", "COPY-ON-WRITE");
    for (guint id = 1; id < catalog->images->len; id++) {
        const struct history *history = SLOT(memory->histories, struct history, id);
        if (!history->start.memory.rss)
            continue;
        put_reading(analysis, readings, "start", &history->start);
        put_reading(analysis, readings, "peak", &history->peak);
        put_reading(analysis, readings, "end", &history->end);
        put_growth(analysis, growth,
                   attribute_growth(analysis, catalog_image(catalog, id), history, false));
        put_growth(analysis, growth,
                   attribute_growth(analysis, catalog_image(catalog, id), history, true));
    }
    struct table *tree =
        tables_add(analysis->tables, "PROCESS TREE", "PEAK PSS", "PEAK COPY-ON-WRITE");
    if (memory->largest)
        table_put_numbers(tree, memory->peak_pss, memory->peak_copied);
}

const struct analyzer process_memory_analyzer = {
    .start = start, .record = note_record, .finish = finish, .tabulate = tabulate};
