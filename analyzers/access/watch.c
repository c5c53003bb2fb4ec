/* WATCH: where watches began, and the operators that changed what they cover. */

#include "analyzers/core/analyzer.h"
#include "analyzers/core/row_set.h"
#include "base/address_map.h"
#include "replay/advice.h"

static const char *const KIND_NAMES[] = {
    [WATCH_BEGUN] = "begun",
    [WATCH_CHANGED_BY] = "changed by",
    [WATCH_CHANGED_BEFORE] = "changed before",
};

/* All that differ only in time, with the figures of the first. */
struct watch_event {
    struct {
        uint32_t image, name, kind, operator_name, stack;
    } key;
    uint32_t step;
    uint64_t count, address, bytes, checksum;
    uint64_t earlier_checksum; /* of a change */
    bool has_earlier_checksum;
};

struct watches {
    struct row_set *events;
    struct address_map *checksums; /* the latest, by a hash of image, name and address */
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct watches){ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct watch_event), row_set_free),
                         analysis_map(analysis, sizeof(uint64_t))});
}

static void note_watch(void *pointer, const struct replay *replay, const struct record *record)
{
    if (record->kind != RECORD_WATCH)
        return;
    struct watches *state = pointer;
    const struct watch_record *watch = &record->watch;
    bool is_new;
    uint64_t place = watch->address ^ hash_more(0, (uint64_t)watch->image << 32 | watch->name);
    uint64_t *latest = address_map_insert(state->checksums, place, &is_new);
    struct watch_event wanted = {
        .key = {watch->image, watch->name, watch->kind, watch->operator_name, watch->stack},
        .step = replay_step(replay, watch->image),
        .address = watch->address,
        .bytes = watch->bytes,
        .checksum = watch->checksum,
        .earlier_checksum = is_new ? 0 : *latest,
        .has_earlier_checksum = !is_new && watch->kind != WATCH_BEGUN,
    };
    *latest = watch->checksum;
    struct watch_event *found = row_set_get(state->events, &wanted);
    found->count++;
}

static const char *unsupported_reason(void *pointer, const struct replay *replay)
{
    const struct watches *state = pointer;
    bool is_used = state->events->rows->len || catalog_info(&replay->catalog, INFO_WATCH);
    return is_used ? NULL : "nothing was watched.";
}

static void put_row(const struct analysis *analysis, struct table *table,
                    const struct watch_event *row)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    table_put_texts(table, catalog_text(catalog, row->key.name), KIND_NAMES[row->key.kind],
                    catalog_text(catalog, row->key.operator_name));
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks, LAYER_POOL, row->key.stack, &printed);
    table_put_texts(table, printed.function, printed.source);
    table_put_numbers(table, catalog_image(catalog, row->key.image)->pid, row->count, row->step);
    table_put_hex(table, true, row->address);
    table_put_number(table, row->bytes);
    table_put_hex(table, row->has_earlier_checksum, row->earlier_checksum);
    table_put_hex(table, true, row->checksum);
    table_put_text(table, printed.text);
}

static void add_finding(struct analysis *analysis, const struct watch_event *change)
{
    const struct replay *replay = analysis->replay;
    const char *name = catalog_text(&replay->catalog, change->key.name);
    const char *operator_name = catalog_launch_name(&replay->catalog, change->key.operator_name);
    /* The stack is printed as a pool's, whose frames in PyTorch are passed over. */
    const struct ledger *ledger = replay_first_ledger(replay, change->key.image);
    for (const struct ledger *other = ledger; other; other = other->next_of_image)
        if (other->layer == LAYER_POOL)
            ledger = other;
    analysis_add_finding(analysis, FINDING_CORRUPTION, ledger, change->key.stack, change->bytes,
                         "%s was first changed in step %u, %s %s.", name, change->step,
                         change->key.kind == WATCH_CHANGED_BY
                             ? "by"
                             : "outside PyTorch's own operators or by another thread, just before",
                         operator_name);
}

static void finish(void *pointer, struct analysis *analysis)
{
    const GPtrArray *events = ((struct watches *)pointer)->events->rows;
    guint first_change = 0;
    while (first_change < events->len &&
           ((struct watch_event *)events->pdata[first_change])->key.kind == WATCH_BEGUN)
        first_change++;
    if (first_change < events->len)
        add_finding(analysis, events->pdata[first_change]);
    else if (events->len)
        analysis_add_remark(analysis, "WATCH: no change to a watched tensor was seen.");
    else
        analysis_add_remark(analysis,
                            "WATCH: nothing was watched, as no operator gave the output that "
                            "--watch %s asks for. %s",
                            catalog_info(&analysis->replay->catalog, INFO_WATCH),
                            advice_after("LAUNCHES lists the operators that were recorded.",
                                         &analysis->replay->catalog, NEED_OPERATORS));
}

static void tabulate(void *pointer, struct analysis *analysis)
{
    const GPtrArray *events = ((struct watches *)pointer)->events->rows;
    struct table *table = tables_add(analysis->tables, "WATCH", "NAME", "EVENT", "OPERATOR",
                                     "FUNCTION", "SOURCE", "PID", "COUNT", "STEP", "ADDRESS",
                                     "BYTES", "CHECKSUM BEFORE", "CHECKSUM", "CALL STACK");
    for (guint i = 0; i < events->len; i++)
        put_row(analysis, table, events->pdata[i]);
}

const struct analyzer watch_analyzer = {.name = "watch",
                                        .start = start,
                                        .record = note_watch,
                                        .unsupported_reason = unsupported_reason,
                                        .finish = finish,
                                        .tabulate = tabulate};
