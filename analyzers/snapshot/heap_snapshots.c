/* HEAP SNAPSHOTS */
#include "analyzers/snapshot/heap_snapshots.h"

#include "base/address_map.h"

/* A damaged session could otherwise have paths as long as itself. */
#define MAX_DEPTH 256

static const struct holder BLANK_HOLDER = {.record = {.step = "", .type = ""}};

enum role {
    LATEST,
    PREVIOUS,
    LARGEST,
    LATEST_INTERIM,
    PREVIOUS_INTERIM,
};

struct image_snapshots {
    struct heap_snapshot *kept[KEPT_SNAPSHOTS]; /* by role */
};

const char *const SNAPSHOT_TRIGGER_NAMES[] = {
    [SNAPSHOT_AT_EXIT] = "exit",      [SNAPSHOT_BEFORE_CLEANUP] = "before clean-up",
    [SNAPSHOT_AT_DETACH] = "detach",  [SNAPSHOT_PERIODIC] = "periodic",
    [SNAPSHOT_REQUESTED] = "request", [SNAPSHOT_OF_CORE] = "core file",
    [SNAPSHOT_INTERIM] = "interim",
};

static void drop_results(struct heap_snapshot *snapshot)
{
    g_clear_pointer(&snapshot->holders, g_array_unref);
    g_clear_pointer(&snapshot->held, g_array_unref);
    g_clear_pointer(&snapshot->contents, g_array_unref);
    g_clear_pointer(&snapshot->strings, g_string_chunk_free);
}

static void free_snapshot(void *snapshot)
{
    drop_results(snapshot);
    g_free(snapshot);
}

static void *start(struct analysis *analysis)
{
    struct heap_snapshots snapshots = {
        ANALYSIS_KEEP(analysis, g_ptr_array_new_with_free_func(free_snapshot), g_ptr_array_unref),
        ANALYSIS_KEEP(analysis, g_ptr_array_new_with_free_func(free_snapshot), g_ptr_array_unref),
        .images = ANALYSIS_SLOTS(analysis, struct image_snapshots),
        .counts = ANALYSIS_KEEP(analysis, g_hash_table_new(NULL, NULL), g_hash_table_unref),
        .lines = analysis_map(analysis, sizeof(uint64_t))};
    return analysis->heap_snapshots = ANALYSIS_COPY(analysis, snapshots);
}

static void keep(struct image_snapshots *image, struct heap_snapshot *snapshot)
{
    struct image_snapshots before = *image;
    struct heap_snapshot **kept = image->kept;
    kept[PREVIOUS] = kept[LATEST];
    kept[LATEST] = snapshot;
    if (!kept[LARGEST] || snapshot->head.bytes >= kept[LARGEST]->head.bytes)
        kept[LARGEST] = snapshot;
    for (enum role role = PREVIOUS; role <= LARGEST; role++)
        if (before.kept[role] && before.kept[role] != kept[PREVIOUS] &&
            before.kept[role] != kept[LARGEST])
            drop_results(before.kept[role]);
}

static void keep_interim(struct image_snapshots *image, struct heap_snapshot *snapshot)
{
    if (image->kept[PREVIOUS_INTERIM])
        drop_results(image->kept[PREVIOUS_INTERIM]);
    image->kept[PREVIOUS_INTERIM] = image->kept[LATEST_INTERIM];
    image->kept[LATEST_INTERIM] = snapshot;
}

static void add_snapshot(struct heap_snapshots *snapshots, const struct catalog *catalog,
                         const struct heap_snapshot_record *head)
{
    struct heap_snapshot *snapshot = g_new(struct heap_snapshot, 1);
    *snapshot = (struct heap_snapshot){
        .head = *head,
        .id = snapshots->all->len + snapshots->interim->len + 1,
        .holders = g_array_append_vals(SLOTS_NEW(struct holder), &BLANK_HOLDER, 1),
        .held = SLOTS_NEW(struct held_record),
        .contents = SLOTS_NEW(struct contents_record),
        .strings = g_string_chunk_new(256),
    };
    snapshot->head.doubt = g_string_chunk_insert_const(catalog->strings, head->doubt);
    snapshots->current = snapshot;
    struct image_snapshots *image = SLOT(snapshots->images, struct image_snapshots, head->image);
    if (head->trigger == SNAPSHOT_INTERIM) {
        g_ptr_array_add(snapshots->interim, snapshot);
        keep_interim(image, snapshot);
        return;
    }
    void *pid = GUINT_TO_POINTER(catalog_image(catalog, head->image)->pid);
    snapshot->number = GPOINTER_TO_UINT(g_hash_table_lookup(snapshots->counts, pid)) + 1;
    g_hash_table_insert(snapshots->counts, pid, GUINT_TO_POINTER(snapshot->number));
    g_ptr_array_add(snapshots->all, snapshot);
    keep(image, snapshot);
}

static void add_holder(struct heap_snapshot *snapshot, struct holder_record record)
{
    uint32_t number = snapshot->holders->len;
    if (record.parent >= number || HOLDER_AT(snapshot, record.parent)->depth >= MAX_DEPTH)
        record.parent = 0;
    record.step = g_string_chunk_insert(snapshot->strings, record.step);
    record.type = g_string_chunk_insert(snapshot->strings, record.type);
    struct holder holder = {record, .depth = HOLDER_AT(snapshot, record.parent)->depth + 1};
    g_array_append_val(snapshot->holders, holder);
    uint32_t *largest = &HOLDER_AT(snapshot, record.parent)->largest_child;
    if (!*largest || record.reached_bytes > HOLDER_AT(snapshot, *largest)->record.reached_bytes)
        *largest = number;
}

static void add_held(struct heap_snapshot *snapshot, struct held_record held)
{
    if (held.state != REACHABLE && snapshot->head.certainty == LOSS_NOT_JUDGED)
        return;
    if (held.state != REACHABLE)
        amount_add(&snapshot->lost, (struct amount){held.count, held.bytes});
    if (held.state != REACHABLE || held.holder >= snapshot->holders->len)
        held.holder = 0;
    g_array_append_val(snapshot->held, held);
}

static void add_contents(struct heap_snapshot *snapshot, struct contents_record contents)
{
    contents.type = g_string_chunk_insert(snapshot->strings, contents.type);
    g_array_append_val(snapshot->contents, contents);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct heap_snapshots *snapshots = state;
    if (record->kind == RECORD_HEAP_SNAPSHOT)
        add_snapshot(snapshots, &replay->catalog, &record->heap_snapshot);
    else if (record->kind == RECORD_HOLDER)
        add_holder(snapshots->current, record->holder);
    else if (record->kind == RECORD_HELD)
        add_held(snapshots->current, record->held);
    else if (record->kind == RECORD_CONTENTS)
        add_contents(snapshots->current, record->contents);
}

const struct heap_snapshot *snapshot_kept(const struct analysis *analysis, uint32_t image,
                                          unsigned index)
{
    return SLOT(analysis->heap_snapshots->images, struct image_snapshots, image)->kept[index];
}

const struct heap_snapshot *snapshot_in_use(const struct analysis *analysis, uint32_t image)
{
    const struct heap_snapshot *latest = snapshot_kept(analysis, image, LATEST);
    const struct heap_snapshot *previous = snapshot_kept(analysis, image, PREVIOUS);
    return previous && previous->head.trigger == SNAPSHOT_BEFORE_CLEANUP &&
                   latest->head.trigger == SNAPSHOT_AT_EXIT
               ? previous
               : latest;
}

const struct heap_snapshot *snapshot_latest(const struct analysis *analysis, uint32_t image)
{
    return catalog_image(&analysis->replay->catalog, image)->shutdown_time != UINT64_MAX
               ? snapshot_in_use(analysis, image)
               : snapshot_kept(analysis, image, LATEST);
}

bool snapshot_is_final(const struct analysis *analysis, uint32_t image)
{
    const struct heap_snapshot *latest = snapshot_latest(analysis, image);
    if (!latest || analysis->is_only_snapshots)
        return latest;
    if (latest->head.trigger == SNAPSHOT_BEFORE_CLEANUP)
        return catalog_image(&analysis->replay->catalog, image)->shutdown_time != UINT64_MAX;
    return latest->head.trigger == SNAPSHOT_AT_EXIT || latest->head.trigger == SNAPSHOT_AT_DETACH;
}

uint64_t snapshot_line(const struct analysis *analysis, uint32_t ledger, uint32_t stack)
{
    bool added;
    uint64_t *line =
        address_map_insert(analysis->heap_snapshots->lines, (uint64_t)ledger << 32 | stack, &added);
    if (added)
        *line = call_stacks_line_in(analysis->stacks,
                                    replay_ledger(analysis->replay, ledger)->layer, stack);
    return *line;
}

static void tabulate(void *state, struct analysis *analysis)
{
    static const char *const CERTAINTIES[] = {
        [LOSS_CERTAIN] = "certain",
        [LOSS_UNCERTAIN] = "not certain",
        [LOSS_NOT_JUDGED] = "not judged",
    };
    const struct heap_snapshots *snapshots = state;
    if (!snapshots->all->len)
        return;
    struct table *table =
        tables_add(analysis->tables, "HEAP SNAPSHOTS", "PROCESS", "PID", "SNAPSHOT", "TRIGGER",
                   "TIME (ns)", "PAUSE (ns)", "DURATION (ns)", "COUNT", "BYTES",
                   "UNREACHABLE COUNT", "UNREACHABLE BYTES", "CERTAINTY", "DOUBT", "ALL BLOCKS");
    for (guint i = 0; i < snapshots->all->len; i++) {
        const struct heap_snapshot *snapshot = SNAPSHOT_AT(snapshots, i);
        const struct heap_snapshot_record *head = &snapshot->head;
        analysis_put_process(analysis, table, head->image);
        table_put_number(table, snapshot->number);
        table_put_text(table, SNAPSHOT_TRIGGER_NAMES[head->trigger]);
        table_put_numbers(table, head->time, head->pause, head->duration, head->blocks,
                          head->bytes);
        table_put_if(table, head->certainty != LOSS_NOT_JUDGED, snapshot->lost.count);
        table_put_if(table, head->certainty != LOSS_NOT_JUDGED, snapshot->lost.bytes);
        table_put_texts(table, CERTAINTIES[head->certainty], head->doubt);
        table_put_flag(table, !head->lacks_blocks);
    }
}

const struct analyzer heap_snapshots_analyzer = {
    .start = start, .record = note_record, .tabulate = tabulate};
