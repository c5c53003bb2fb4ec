/*
 * PROCESS MEMORY: what the kernel counts. RSS GROWTH: what its rise can be attributed to.
 * PROCESS TREE: the peaks of all processes together.
 */
#include "analyzers/core/analyzer.h"
#include "analyzers/usage/tree_memory.h"

/* The kernel's figures, and the ledgers' at that moment. */
struct reading {
    uint64_t time;
    struct process_memory_record memory;
    uint64_t heap_blocks, heap_backing, other_mappings;
};

struct history {
    struct reading start, highest, end;
    struct reading peak; /* its rss may be a high-water mark between two readings */
};

struct state {
    GArray *histories; /* by image */
    struct tree_memory *tree;
};

static void *start(void)
{
    struct state *state = g_new(struct state, 1);
    *state = (struct state){SLOTS_NEW(struct history), tree_memory_new()};
    return state;
}

static void stop(void *pointer)
{
    struct state *state = pointer;
    g_array_unref(state->histories);
    tree_memory_free(state->tree);
    g_free(state);
}

static struct reading take_reading(const struct replay *replay, const struct record *record)
{
    struct reading reading = {.time = record->time, .memory = record->process_memory};
    for (const struct ledger *ledger = replay_first_ledger(replay, reading.memory.image); ledger;
         ledger = ledger->next_of_image) {
        if (ledger->layer == LAYER_HEAP) {
            reading.heap_blocks += ledger->figures.live.bytes + ledger->estimated_bytes;
        } else if (ledger->layer == LAYER_MAPPING) {
            reading.heap_backing += ledger->heap_backing_bytes;
            reading.other_mappings += ledger->figures.live.bytes - ledger->heap_backing_bytes;
        }
    }
    return reading;
}

static void note_reading(struct history *history, const struct replay *replay,
                         const struct record *record)
{
    struct reading reading = take_reading(replay, record), peak = reading;
    if (!history->start.memory.rss)
        history->start = reading;
    else if (reading.memory.peak_rss > history->end.memory.peak_rss)
        peak.memory.rss = MAX(reading.memory.rss, reading.memory.peak_rss);
    if (peak.memory.rss > history->peak.memory.rss)
        history->peak = peak;
    if (reading.memory.rss > history->highest.memory.rss)
        history->highest = reading;
    history->end = reading;
}

static void put_moment(struct table *table, const struct image *image, const char *when)
{
    table_put_text(table, image->name);
    table_put_number(table, image->pid);
    table_put_text(table, when);
}

static void put_reading(struct table *table, const struct image *image, const char *when,
                        const struct reading *reading)
{
    put_moment(table, image, when);
    table_put_number(table, reading->time);
    table_put_number(table, reading->memory.rss);
    table_put_number(table, reading->memory.pss);
    table_put_number(table, reading->memory.private_dirty);
    table_put_number(table, reading->memory.shared);
    table_put_number(table, reading->memory.swap);
    table_put_number(table, image->id);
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
    struct state *state = pointer;
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind == RECORD_IMAGE_START) {
        tree_memory_start(state->tree, &record->image_start);
    } else if (record->kind == RECORD_IMAGE_END) {
        tree_memory_end(state->tree, record->image_end.id);
    } else if (record->kind == RECORD_PROCESS_MEMORY && memory->rss) {
        struct history *history = SLOT(state->histories, struct history, memory->image);
        const struct image *image = catalog_image(&replay->catalog, memory->image);
        note_reading(history, replay, record);
        tree_memory_update(state->tree, memory,
                           copied_bytes(image, &history->start.memory, memory));
    }
}

static void put_growth(struct table *table, const struct image *image, const char *when,
                       const struct reading *from, const struct reading *to)
{
    uint64_t growth = rise(from->memory.rss, to->memory.rss), rest = growth;
    uint64_t files = take(&rest, rise(from->memory.file, to->memory.file));
    uint64_t blocks = rise(from->heap_blocks, to->heap_blocks);
    put_moment(table, image, when);
    table_put_number(table, growth);
    table_put_number(table, take(&rest, blocks));
    table_put_number(table, take(&rest, rise(blocks, rise(from->heap_backing, to->heap_backing))));
    table_put_number(table, take(&rest, rise(from->other_mappings, to->other_mappings)));
    table_put_number(table, files);
    table_put_number(table, rest);
    table_put_number(table, copied_bytes(image, &from->memory, &to->memory));
}

static void finish(void *pointer, struct analysis *analysis)
{
    const struct state *state = pointer;
    const struct catalog *catalog = &analysis->replay->catalog;
    struct table *memory = analysis_add_table(analysis, "PROCESS MEMORY", TABLE_ROWS);
    table_add_columns(memory, "PROCESS", "PID", "WHEN", "TIME (ns)", "RSS", "PSS", "PRIVATE DIRTY",
                      "SHARED", "SWAP", NULL);
    table_add_hidden_column(memory, "image");
    struct table *growth = analysis_add_table(analysis, "RSS GROWTH", TABLE_ROWS);
    table_add_columns(growth, "PROCESS", "PID", "WHEN", "GROWTH", "LIVE BLOCKS", "ALLOCATOR KEEPS",
                      "MAPPINGS", "FILES", "UNEXPLAINED", "COPY-ON-WRITE", NULL);

    for (guint id = 1; id < catalog->images->len; id++) {
        const struct image *image = catalog_image(catalog, id);
        const struct history *history = SLOT(state->histories, struct history, id);
        if (!history->start.memory.rss)
            continue;
        put_reading(memory, image, "start", &history->start);
        put_reading(memory, image, "peak", &history->peak);
        put_reading(memory, image, "end", &history->end);
        put_growth(growth, image, "peak", &history->start, &history->highest);
        put_growth(growth, image, "end", &history->start, &history->end);
    }

    struct table *tree = analysis_add_table(analysis, "PROCESS TREE", TABLE_ROWS);
    table_add_columns(tree, "PEAK PSS", "PEAK COPY-ON-WRITE", NULL);
    if (table_rows(memory)) {
        table_put_number(tree, tree_memory_peak_pss(state->tree));
        table_put_number(tree, tree_memory_peak_copied(state->tree));
    }
}

const struct analyzer process_memory_analyzer = {
    .start = start, .record = note_record, .finish = finish, .stop = stop};
