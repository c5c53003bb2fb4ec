/* RESIDENT, ALLOCATOR FREE and PINNING BLOCKS */
#include "analyzers/snapshot/resident_kinds.h"

#include <inttypes.h>

#include "analyzers/snapshot/heap_contents.h"
#include "base/address_map.h"

/* The collector writes fewer. */
#define MAX_PINS 128

const char *const RESIDENT_KIND_NAMES[RESIDENT_KINDS] = {
    "live blocks", "allocator overhead", "allocator free", "thread stacks",
    "static data", "other mappings",     "shared memory",  "files",
};

const char *const ALLOCATOR_NAMES[WALKED_ALLOCATORS] = {"glibc", "pymalloc"};

struct latest {
    struct resident_results *results[2];
};

struct gathering {
    struct analysis *analysis;
    GArray *images;                  /* struct latest */
    enum walked_allocator allocator; /* of the last RECORD_FREE_MEMORY */
};

static void drop_details(struct resident_results *results)
{
    for (enum walked_allocator i = 0; i < WALKED_ALLOCATORS; i++)
        g_clear_pointer(&results->pins[i], g_array_unref);
    g_clear_pointer(&results->stacks, address_map_free);
}

static void free_results(struct resident_results *results)
{
    drop_details(results);
    g_free(results);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis, (struct gathering){analysis, .images = ANALYSIS_SLOTS(analysis, struct latest)});
}

static void add_totals(struct gathering *gathering, struct heap_snapshot *snapshot,
                       const struct resident_record *totals)
{
    struct resident_results *results =
        ANALYSIS_KEEP(gathering->analysis, g_new0(struct resident_results, 1), free_results);
    results->totals = *totals;
    uint64_t *bytes = results->totals.bytes;
    /* Without a walker, a block whose event was lost looks free. */
    if (totals->is_estimated && !replay_saw_every_release(gathering->analysis->replay)) {
        bytes[RESIDENT_OTHER_MAPPINGS] += bytes[RESIDENT_ALLOCATOR_FREE];
        bytes[RESIDENT_ALLOCATOR_FREE] = 0;
    }
    for (enum resident_kind kind = 0; kind < RESIDENT_KINDS; kind++)
        results->rss += bytes[kind];
    results->anonymous = excess(results->rss + totals->file_copies,
                                bytes[RESIDENT_FILES] + bytes[RESIDENT_SHARED_MEMORY]);
    struct latest *latest = SLOT(gathering->images, struct latest, snapshot->head.image);
    if (latest->results[1])
        drop_details(latest->results[1]);
    *latest = (struct latest){{results, latest->results[0]}};
    snapshot->resident = results;
}

static void add_blocks(struct resident_results *results, const struct replay *replay,
                       const struct resident_blocks_record *blocks)
{
    bool added;
    if (replay_ledger(replay, blocks->ledger)->layer == LAYER_HEAP)
        results->recorded_heap += blocks->bytes;
    if (!results->stacks)
        results->stacks = address_map_new(sizeof(double));
    double *share =
        address_map_insert(results->stacks, (uint64_t)blocks->ledger << 32 | blocks->stack, &added);
    *share =
        blocks->resident < blocks->bytes ? (double)blocks->resident / (double)blocks->bytes : 1;
}

static void add_pin(GArray **pins, const struct catalog *catalog, struct pin_record pin)
{
    if (!*pins)
        *pins = SLOTS_NEW(struct pin_record);
    if ((*pins)->len >= MAX_PINS)
        return;
    pin.type = g_string_chunk_insert_const(catalog->strings, pin.type);
    g_array_append_val(*pins, pin);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct gathering *gathering = state;
    if (record->kind < RECORD_RESIDENT || record->kind > RECORD_PIN)
        return;
    struct heap_snapshot *snapshot = gathering->analysis->heap_snapshots->current;
    struct resident_results *results = snapshot->resident;
    if (!results) {
        if (record->kind == RECORD_RESIDENT)
            add_totals(gathering, snapshot, &record->resident);
    } else if (record->kind == RECORD_RESIDENT_BLOCKS) {
        add_blocks(results, replay, &record->resident_blocks);
    } else if (record->kind == RECORD_FREE_MEMORY) {
        gathering->allocator = record->free_memory.allocator;
        results->free_memory[gathering->allocator] = record->free_memory;
    } else if (record->kind == RECORD_PIN) {
        add_pin(&results->pins[gathering->allocator], &replay->catalog, record->pin);
    }
}

const struct resident_results *resident_at_end(const struct analysis *analysis, uint32_t image)
{
    return snapshot_is_final(analysis, image) ? snapshot_latest(analysis, image)->resident : NULL;
}

bool resident_share_at_end(const struct analysis *analysis, const struct site *site, double *share)
{
    const struct resident_results *results =
        resident_at_end(analysis, replay_ledger(analysis->replay, site->ledger)->image);
    const double *found =
        results && results->stacks
            ? address_map_find(results->stacks, (uint64_t)site->ledger << 32 | site->stack)
            : NULL;
    *share = found ? *found : 0;
    return found;
}

static int compare_pinned(const void *left, const void *right)
{
    const struct pin_record *a = left, *b = right;
    return COMPARE(b->pinned, a->pinned);
}

GArray *pins_by_line(struct analysis *analysis, const struct resident_results *results,
                     enum walked_allocator allocator)
{
    const GArray *pins = results->pins[allocator];
    GArray *lines = SLOTS_NEW(struct pin_record);
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; pins && i < pins->len; i++) {
        const struct pin_record *pin = &g_array_index(pins, struct pin_record, i);
        char *key = pin->ledger ? g_strdup_printf("@%" PRIu64,
                                                  snapshot_line(analysis, pin->ledger, pin->stack))
                                : g_strdup_printf("%" PRIu64 " %s", pin->size, pin->type);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, key));
        g_hash_table_insert(indexes, key, GUINT_TO_POINTER(number ?: lines->len + 1));
        if (!number) {
            g_array_append_vals(lines, pin, 1);
            continue;
        }
        struct pin_record *line = SLOT(lines, struct pin_record, number - 1);
        line->count += pin->count;
        line->bytes += pin->bytes;
        line->pinned += pin->pinned;
        line->is_estimated |= pin->is_estimated;
    }
    g_array_sort(lines, compare_pinned);
    return lines;
}

static void put_kinds(struct analysis *analysis, struct table *table,
                      const struct heap_snapshot *snapshot)
{
    const struct resident_record *totals = &snapshot->resident->totals;
    for (enum resident_kind kind = 0; kind < RESIDENT_KINDS; kind++) {
        analysis_put_process(analysis, table, snapshot->head.image);
        table_put_number(table, snapshot->number);
        table_put_text(table, RESIDENT_KIND_NAMES[kind]);
        table_put_number(table, totals->bytes[kind]);
        table_put_flag(table, resident_kind_is_estimated(totals, kind));
    }
}

static void put_free_memory(struct analysis *analysis, struct table *table,
                            const struct heap_snapshot *snapshot, enum walked_allocator allocator)
{
    const struct free_memory_record *memory = &snapshot->resident->free_memory[allocator];
    analysis_put_process(analysis, table, snapshot->head.image);
    table_put_number(table, snapshot->number);
    table_put_text(table, ALLOCATOR_NAMES[allocator]);
    table_put_numbers(table, memory->arenas, memory->bytes, memory->in_whole_pages, memory->at_top);
}

static void put_pins(struct analysis *analysis, struct table *table,
                     const struct heap_snapshot *snapshot, enum walked_allocator allocator)
{
    g_autoptr(GArray) pins = pins_by_line(analysis, snapshot->resident, allocator);
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    for (guint i = 0; i < pins->len && cutoff_admits(&cutoff, 1, 0); i++) {
        const struct pin_record *pin = SLOT(pins, struct pin_record, i);
        OWNED_STACK printed;
        call_stacks_print_in(analysis->stacks, LAYER_HEAP, pin->stack, &printed);
        g_autofree char *type =
            pin->stack ? NULL
                       : contents_name(&(struct contents_record){pin->type, .size = pin->size});
        table_put_texts(table, printed.function, printed.source);
        table_put_number(table,
                         catalog_image(&analysis->replay->catalog, snapshot->head.image)->pid);
        table_put_texts(table, ALLOCATOR_NAMES[allocator], type);
        table_put_numbers(table, pin->count, pin->bytes, pin->pinned);
        table_put_flag(table, pin->is_estimated);
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    const struct gathering *gathering = state;
    if (!gathering->images->len)
        return;
    struct table *kinds = tables_add(analysis->tables, "RESIDENT", "PROCESS", "PID", "SNAPSHOT",
                                     "KIND", "BYTES", "ESTIMATED");
    struct table *memory =
        tables_add(analysis->tables, "ALLOCATOR FREE", "PROCESS", "PID", "SNAPSHOT", "ALLOCATOR",
                   "ARENAS", "BYTES", "WHOLE PAGE BYTES", "TOP BYTES");
    struct table *pins =
        tables_add(analysis->tables, "PINNING BLOCKS", "FUNCTION", "SOURCE", "PID", "ALLOCATOR",
                   "TYPE", "COUNT", "BYTES", "PINNED BYTES", "ESTIMATED");
    for (guint i = 0; i < analysis->heap_snapshots->all->len; i++) {
        const struct heap_snapshot *snapshot = SNAPSHOT_AT(analysis->heap_snapshots, i);
        if (!snapshot->resident)
            continue;
        put_kinds(analysis, kinds, snapshot);
        for (enum walked_allocator allocator = 0; allocator < WALKED_ALLOCATORS; allocator++) {
            if (snapshot->resident->free_memory[allocator].bytes)
                put_free_memory(analysis, memory, snapshot, allocator);
            if (snapshot == snapshot_in_use(analysis, snapshot->head.image))
                put_pins(analysis, pins, snapshot, allocator);
        }
    }
}

const struct analyzer resident_kinds_analyzer = {
    .start = start, .record = note_record, .tabulate = tabulate};
