/* WATCH: where watches began, and the operators that changed what they cover. */
#include <string.h>

#include "analyzers/core/analyzer.h"
#include "base/address_map.h"

static const char *const KIND_NAMES[] = {
    [WATCH_BEGUN] = "begun",
    [WATCH_CHANGED_BY] = "changed by",
    [WATCH_CHANGED_BEFORE] = "changed before",
};

/* All that differ only in time, with the figures of the first. */
struct sighting {
    struct {
        uint32_t image, name, kind, operator_name, stack;
    } key;
    uint32_t step;
    uint64_t count, address, bytes, checksum;
    uint64_t earlier_checksum; /* of a change */
    bool has_earlier_checksum;
};

struct watches {
    GPtrArray *sightings;          /* in the order of their first time */
    GHashTable *known;             /* the set of those */
    struct address_map *checksums; /* the latest, by a hash of image, name and address */
};

static guint hash(const void *pointer)
{
    const struct sighting *sighting = pointer;
    return sighting->key.stack * 8191 + sighting->key.name * 31 + sighting->key.image;
}

static gboolean equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof((struct sighting *)NULL)->key);
}

static void *start(void)
{
    struct watches *state = g_new(struct watches, 1);
    *state = (struct watches){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(hash, equal),
                              address_map_new(sizeof(uint64_t))};
    return state;
}

static void stop(void *pointer)
{
    struct watches *state = pointer;
    g_hash_table_unref(state->known);
    g_ptr_array_unref(state->sightings);
    address_map_free(state->checksums);
    g_free(state);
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
    struct sighting wanted = {
        .key = {watch->image, watch->name, watch->kind, watch->operator_name, watch->stack},
        .step = replay_step(replay, watch->image),
        .address = watch->address,
        .bytes = watch->bytes,
        .checksum = watch->checksum,
        .earlier_checksum = is_new ? 0 : *latest,
        .has_earlier_checksum = !is_new && watch->kind != WATCH_BEGUN,
    };
    *latest = watch->checksum;
    struct sighting *found = g_hash_table_lookup(state->known, &wanted);
    if (!found) {
        g_hash_table_add(state->known, found = g_memdup2(&wanted, sizeof wanted));
        g_ptr_array_add(state->sightings, found);
    }
    found->count++;
}

static char *unsupported_reason(void *pointer, const struct replay *replay)
{
    const struct watches *state = pointer;
    bool is_used = state->sightings->len || catalog_info(&replay->catalog, INFO_WATCH);
    return is_used ? NULL : g_strdup("nothing was watched.");
}

static void put_row(const struct analysis *analysis, struct table *table,
                    const struct sighting *row)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    table_put_text(table, catalog_text(catalog, row->key.name));
    table_put_text(table, KIND_NAMES[row->key.kind]);
    table_put_text(table, catalog_text(catalog, row->key.operator_name));
    struct printed_stack printed;
    call_stacks_print_in(analysis->stacks, LAYER_POOL, row->key.stack, &printed);
    table_put_text(table, printed.function);
    table_put_text(table, printed.source);
    table_put_number(table, catalog_image(catalog, row->key.image)->pid);
    table_put_number(table, row->count);
    table_put_number(table, row->step);
    table_put_hex(table, true, row->address);
    table_put_number(table, row->bytes);
    table_put_hex(table, row->has_earlier_checksum, row->earlier_checksum);
    table_put_hex(table, true, row->checksum);
    table_put_text(table, printed.text);
    printed_stack_clear(&printed);
}

static void add_finding(struct analysis *analysis, const struct sighting *change)
{
    const struct replay *replay = analysis->replay;
    const char *name = catalog_text(&replay->catalog, change->key.name);
    const char *operator_name = catalog_launch_name(&replay->catalog, change->key.operator_name);
    /* The stack is printed as a pool's, whose frames in PyTorch are passed over. */
    const struct ledger *ledger = replay_first_ledger(replay, change->key.image);
    for (const struct ledger *other = ledger; other; other = other->next_of_image)
        if (other->layer == LAYER_POOL)
            ledger = other;
    analysis_add_finding(analysis, FINDING_CORRUPTION, ledger, change->key.stack,
                         "WATCH: %s was first changed in step %u, %s %s.", name, change->step,
                         change->key.kind == WATCH_CHANGED_BY
                             ? "by"
                             : "outside PyTorch's own operators or by another thread, just before",
                         operator_name);
}

static void finish(void *pointer, struct analysis *analysis)
{
    const GPtrArray *sightings = ((struct watches *)pointer)->sightings;
    struct table *table = analysis_add_table(analysis, "WATCH", TABLE_ROWS);
    table_add_columns(table, "NAME", "EVENT", "OPERATOR", "FUNCTION", "SOURCE", "PID", "COUNT",
                      "STEP", "ADDRESS", "BYTES", "CHECKSUM BEFORE", "CHECKSUM", "CALL STACK",
                      NULL);
    const struct sighting *first_change = NULL;
    for (guint i = 0; i < sightings->len; i++) {
        const struct sighting *row = sightings->pdata[i];
        put_row(analysis, table, row);
        if (!first_change && row->key.kind != WATCH_BEGUN)
            first_change = row;
    }
    if (first_change)
        add_finding(analysis, first_change);
    else if (sightings->len)
        analysis_add_remark(analysis, "WATCH: no change to a watched tensor was seen.");
    else
        analysis_add_remark(analysis,
                            "WATCH: nothing was watched, as no operator gave the output that "
                            "--watch %s asks for. With --level op, LAUNCHES lists those that ran.",
                            catalog_info(&analysis->replay->catalog, INFO_WATCH));
}

const struct analyzer watch_analyzer = {.start = start,
                                        .record = note_watch,
                                        .unsupported_reason = unsupported_reason,
                                        .finish = finish,
                                        .stop = stop};
