/* LOST */
#include "analyzers/snapshot/losses.h"

#include <inttypes.h>

#include "analyzers/core/stack_section.h"
#include "replay/code_origin.h"
#include "replay/python_package.h"
#include "replay/runtime_blocks.h"
#include "session/layers.h"

static const struct ledger *ledger_of(const struct analysis *analysis, uint32_t id)
{
    return id ? replay_ledger(analysis->replay, id) : NULL;
}

const struct ledger *loss_own_ledger(const struct analysis *analysis, const struct loss *loss)
{
    return ledger_of(analysis, loss->held->ledger)
               ?: next_ledger(analysis->replay, loss->snapshot->head.image, LAYER_HEAP, NULL);
}

static enum suppression suppression_of(const struct analysis *analysis, const struct loss *loss)
{
    const struct held_record *held = loss->held;
    const bool *matched = analysis->suppressed_stacks;
    if (matched[held->stack] || matched[loss->stack])
        return SUPPRESSED_BY_USER;
    struct site site = {.stack = loss->stack, .live = {held->count, held->bytes}};
    return runtime_owns(&analysis->replay->catalog, &site) ? SUPPRESSED_AS_RUNTIME : NOT_SUPPRESSED;
}

static void add_losses(struct analysis *analysis, struct losses *losses, uint64_t *followed,
                       const struct heap_snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->held->len; i++) {
        const struct held_record *held = HELD_AT(snapshot, i);
        followed[held->ledger] += held->bytes;
        if (held->state == REACHABLE)
            continue;
        struct loss loss = {snapshot, held, ledger_of(analysis, held->cause_ledger ?: held->ledger),
                            held->cause_ledger ? held->cause_stack : held->stack};
        enum suppression suppression = suppression_of(analysis, &loss);
        losses->suppressed_bytes += suppression == SUPPRESSED_BY_USER ? held->bytes : 0;
        if (suppression)
            continue;
        g_array_append_val(losses->all, loss);
        const struct ledger *own = loss_own_ledger(analysis, &loss);
        if (own && loss_is_certain(&loss))
            losses->ledgers[own->id] += held->bytes;
    }
}

static void finish(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    struct losses losses = {
        ANALYSIS_SLOTS(analysis, struct loss),
        .ledgers = ANALYSIS_KEEP(analysis, g_new0(uint64_t, replay->ledgers->len), g_free),
        .unfollowed = ANALYSIS_KEEP(analysis, g_new0(uint64_t, replay->ledgers->len), g_free)};
    g_autofree uint64_t *followed = g_new0(uint64_t, replay->ledgers->len);
    for (uint32_t image = 1; image < replay->catalog.images->len; image++)
        if (snapshot_latest(analysis, image))
            add_losses(analysis, &losses, followed, snapshot_latest(analysis, image));
    for (uint32_t id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        if (POOL_AND_DEVICE & 1U << ledger->layer && followed[id] < ledger->usage.live_bytes / 2)
            losses.unfollowed[id] = ledger->usage.live_bytes - followed[id];
    }
    analysis->losses = ANALYSIS_COPY(analysis, losses);
}

bool loss_is_at_system_exit(const struct analysis *analysis, const struct loss *loss)
{
    const struct image *image =
        catalog_image(&analysis->replay->catalog, loss->snapshot->head.image);
    return loss->snapshot->head.trigger == SNAPSHOT_AT_EXIT && image->origin != IMAGE_ATTACHED &&
           !image_runs_python(image) && is_system_file(image->path);
}

bool ledger_lost_bytes(const struct analysis *analysis, const struct ledger *ledger,
                       uint64_t *bytes)
{
    const struct heap_snapshot *snapshot = snapshot_latest(analysis, ledger->image);
    *bytes = analysis->losses->ledgers[ledger->id];
    return snapshot && snapshot->head.certainty == LOSS_CERTAIN &&
           (*bytes ||
            (layer_can_be_lost(ledger->layer) && !analysis->losses->unfollowed[ledger->id]));
}

/* The losses that print alike. */
struct row {
    const struct loss *first;
    struct amount amount;
    bool is_estimated;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return COMPARE(a->first->snapshot->head.image, b->first->snapshot->head.image)
               ?: COMPARE(b->amount.bytes, a->amount.bytes);
}

static char *row_key(struct analysis *analysis, const struct loss *loss)
{
    const struct held_record *held = loss->held;
    OWNED_STACK printed;
    call_stacks_print_in(analysis->stacks,
                         held->ledger ? ledger_of(analysis, held->ledger)->layer : LAYER_HEAP,
                         held->stack, &printed);
    return g_strdup_printf("%u %u %u %" PRIu64 " %s %s", loss->snapshot->head.image, held->ledger,
                           held->state, held->ledger ? 0 : held->size, printed.source,
                           printed.text);
}

static void put_row(struct analysis *analysis, struct table *table, const struct row *row)
{
    const struct held_record *held = row->first->held;
    struct ledger unrecorded = UNRECORDED_HEAP(row->first->snapshot);
    uint32_t listed =
        stack_cells_put(analysis, table, ledger_of(analysis, held->ledger) ?: &unrecorded,
                        held->stack, row->amount);
    table_put_text(table, held->state == LOST_DIRECTLY ? "direct" : "indirect");
    table_put_flag(table, row->is_estimated);
    table_put_flag(table, loss_is_certain(row->first));
    table_put_if(table, !held->ledger && held->size, held->size);
    table_put_number(table, listed);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    if (!analysis->heap_snapshots->all->len)
        return;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < analysis->losses->all->len; i++) {
        const struct loss *loss = LOSS_AT(analysis->losses, i);
        char *key = row_key(analysis, loss);
        struct row *row = g_hash_table_lookup(index, key);
        if (!row)
            g_ptr_array_add(rows, row = g_memdup2(&(struct row){.first = loss}, sizeof *row));
        g_hash_table_insert(index, key, row);
        amount_add(&row->amount, (struct amount){loss->held->count, loss->held->bytes});
        row->is_estimated |= loss->held->is_estimated;
    }
    g_ptr_array_sort(rows, compare_rows);
    struct table *table = tables_add(analysis->tables, "LOST", STACK_COLUMNS, "KIND", "ESTIMATED",
                                     "CERTAIN", "BLOCK SIZE");
    table_add_hidden_columns(table, "stack");
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        if (cutoff_admits(&cutoff, row->first->snapshot->head.image, 0))
            put_row(analysis, table, row);
    }
}

const struct analyzer losses_analyzer = {.finish = finish, .tabulate = tabulate};
