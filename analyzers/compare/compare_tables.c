/* The tables of a comparison. */
#include "analyzers/compare/compare_parts.h"
#include "analyzers/core/row_set.h"
#include "analyzers/snapshot/heap_contents.h"
#include "analyzers/snapshot/holders.h"
#include "session/layers.h"

/* The columns of put_both(). */
#define BOTH(figure) "BASE " figure, "OTHER " figure, figure " CHANGE"
/* The columns of put_total(). */
#define WITH_MARGIN(figure) BOTH(figure), figure " MARGIN"

static const char *const SIDE_KEYS[SIDE_COUNT][3] = {{"Base", "Base Target", "Base Complete"},
                                                     {"Other", "Other Target", "Other Complete"}};
static const char *const LEVEL_KEYS[LEVEL_COUNT][4] = {
    {"Base Operators", "Other Operators", "Differing Operators", "Operator Alignment"},
    {"Base Kernels", "Other Kernels", "Differing Kernels", "Kernel Alignment"}};
static const char *const QUALITY_NAMES[] = {
    [DIFF_BEST] = "best", [DIFF_PIECEWISE] = "piecewise", [DIFF_GAVE_UP] = "gave up"};

static void put_both(struct table *table, uint64_t base, uint64_t other)
{
    table_put_numbers(table, base, other);
    table_put_change(table, (int64_t)(other - base));
}

static const char *presence_name(const struct presence *presence)
{
    return !presence->in[SIDE_OTHER] ? "base" : presence->in[SIDE_BASE] ? "both" : "other";
}

static void add_details(const struct comparison *comparison, GPtrArray *tables)
{
    struct table *table = tables_append(tables, "COMPARISON", TABLE_FIELDS, NULL);
    EACH_SIDE (side) {
        const struct replay *replay = comparison->sides[side].replay;
        const char *const *keys = SIDE_KEYS[side];
        table_put_text(table_field(table, keys[0]), comparison->sides[side].name);
        table_put_text(table_field(table, keys[1]),
                       catalog_info(&replay->catalog, INFO_TARGET_PATH));
        table_put_flag(table_field(table, keys[2]), replay_is_complete(replay));
    }
    table_put_if_known(table_field(table, "Memory Threshold"),
                       comparison->layers & 1U << LAYER_HEAP, comparison->threshold);
    table_put_text(table_field(table, "Layer"), comparison->is_only_heaps
                                                    ? NOT_APPLICABLE
                                                    : layer_name(comparison->options.layer));
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++) {
        const struct launch_diff *diff = &comparison->launches[level];
        const char *const *keys = LEVEL_KEYS[level];
        if (!diff->changes)
            continue;
        EACH_SIDE (side)
            table_put_number(table_field(table, keys[side]), diff->counts[side]);
        table_put_number(table_field(table, keys[2]), diff->differing);
        table_put_text(table_field(table, keys[3]), QUALITY_NAMES[diff->quality]);
    }
    table_put_list(table_field(table, "Warning"), comparison->warnings);
}

static void put_total(struct table *table, const struct total_change *row,
                      enum stack_measure measure)
{
    const struct sampled_amount *base = &row->amounts[SIDE_BASE][measure];
    const struct sampled_amount *other = &row->amounts[SIDE_OTHER][measure];
    put_both(table, base->amount.bytes, other->amount.bytes);
    table_put_number(table, change_margin(base, other));
}

static void add_totals(const GArray *totals, GPtrArray *tables)
{
    struct table *table = tables_add(
        tables, "MEMORY SUMMARY", "LAYER", "DEVICE", BOTH("PEAK BYTES"), BOTH("LIVE BYTES"),
        BOTH("LIVE COUNT"), BOTH("ALLOCATED BYTES"), BOTH("ALLOCATION COUNT"), BOTH("FAILED COUNT"),
        WITH_MARGIN("TOTAL PEAK BYTES"), WITH_MARGIN("TOTAL LIVE BYTES"),
        WITH_MARGIN("TOTAL ALLOCATED BYTES"), "ESTIMATED");
    for (guint i = 0; i < totals->len; i++) {
        const struct total_change *row = &g_array_index(totals, struct total_change, i);
        table_put_texts(table, layer_name(row->total->layer), row->total->device);
        put_both(table, row->base.peak_bytes, row->other.peak_bytes);
        put_both(table, row->base.live.bytes, row->other.live.bytes);
        put_both(table, row->base.live.count, row->other.live.count);
        put_both(table, row->base.allocated.bytes, row->other.allocated.bytes);
        put_both(table, row->base.allocated.count, row->other.allocated.count);
        put_both(table, row->base.failures, row->other.failures);
        put_total(table, row, STACK_AT_PEAK);
        put_total(table, row, STACK_LIVE);
        put_total(table, row, STACK_ALLOCATED);
        table_put_flag(table, total_change_is_estimated(row));
    }
}

static void add_launches(const struct comparison *comparison, enum launch_level level,
                         GPtrArray *tables)
{
    const struct row_set *changes = comparison->launches[level].changes;
    if (!changes)
        return;
    struct table *table =
        tables_add(tables, level == LEVEL_OPERATOR ? "OPERATORS" : "KERNELS", "NAME", "IN", "COUNT",
                   "LAYER", "BASE NET BYTES", "OTHER NET BYTES", "CHANGE", "TOTAL CHANGE",
                   "BASE POSITION", "OTHER POSITION", "FUNCTION", "SOURCE", "CALL STACK");
    for (guint i = 0; i < changes->rows->len; i++) {
        const struct launch_change *row = changes->rows->pdata[i];
        OWNED_STACK printed;
        presence_print(comparison, &row->presence, &printed);
        table_put_texts(table, row->name, presence_name(&row->presence));
        table_put_number(table, row->count);
        table_put_text(table, layer_name(comparison->options.layer));
        EACH_SIDE (side) {
            if (row->presence.in[side])
                table_put_change(table, (int64_t)row->key.net_bytes[side]);
            else
                table_put_text(table, NOT_APPLICABLE);
        }
        table_put_change(table, (int64_t)row->change);
        table_put_change(table, (int64_t)(row->change * row->count));
        EACH_SIDE (side)
            table_put_if_known(table, row->presence.in[side], row->first[side] + 1);
        table_put_texts(table, printed.function, printed.source, printed.text);
    }
}

static void add_stacks(const struct comparison *comparison, enum stack_measure measure,
                       GPtrArray *tables)
{
    static const char *const TITLES[STACK_MEASURES] = {"TOP ALLOCATORS", "AT PEAK", "LIVE AT END"};
    struct table *table = tables_add(tables, TITLES[measure], "FUNCTION", "SOURCE", "MODULE",
                                     "LAYER", "DEVICE", "IN", BOTH("COUNT"), BOTH("BYTES"),
                                     "BASE SOURCE", "CALL STACK", "ESTIMATED", "STACKS");
    for (guint i = 0; i < comparison->changes[measure]->len; i++) {
        const struct stack_change *row = SLOT(comparison->changes[measure], struct stack_change, i);
        OWNED_STACK shown;
        OWNED_STACK base = {0};
        presence_print(comparison, &row->presence, &shown);
        if (row->sites[SIDE_BASE])
            call_stacks_print(comparison->sides[SIDE_BASE].stacks, row->sites[SIDE_BASE], &base);
        table_put_texts(table, shown.function, shown.source, shown.module,
                        layer_name(row->total->layer), row->total->device,
                        presence_name(&row->presence));
        put_both(table, row->base.amount.count, row->other.amount.count);
        put_both(table, row->base.amount.bytes, row->other.amount.bytes);
        table_put_texts(table, base.source, shown.text);
        table_put_flag(table, change_is_estimated(&row->base, &row->other));
        table_put_number(table, row->stack_count);
    }
}

/* A side that does not list the row gets empty cells, and counts as 0 in the change. */
static void put_listed(struct table *table, const bool in[SIDE_COUNT],
                       const uint64_t values[SIDE_COUNT])
{
    EACH_SIDE (side)
        table_put_if(table, in[side], values[side]);
    table_put_change(table, (int64_t)SIDES_CHANGE(values));
}

static void add_heap_totals(const struct heap_comparison *heaps, GPtrArray *tables)
{
    struct table *table = tables_add(tables, "HEAP SNAPSHOTS", "BASE SNAPSHOTS", "OTHER SNAPSHOTS",
                                     "BASE TIME (ns)", "OTHER TIME (ns)", BOTH("COUNT"),
                                     BOTH("BYTES"), BOTH("UNREACHABLE BYTES"), "CERTAIN");
    table_put_numbers(table, heaps->snapshot_counts[SIDE_BASE], heaps->snapshot_counts[SIDE_OTHER],
                      heaps->times[SIDE_BASE], heaps->times[SIDE_OTHER]);
    put_both(table, heaps->blocks[SIDE_BASE], heaps->blocks[SIDE_OTHER]);
    put_both(table, heaps->bytes[SIDE_BASE], heaps->bytes[SIDE_OTHER]);
    if (heaps->certainty == LOSS_NOT_JUDGED)
        table_put_texts(table, NOT_APPLICABLE, NOT_APPLICABLE, NOT_APPLICABLE);
    else
        put_both(table, heaps->unreachable_bytes[SIDE_BASE], heaps->unreachable_bytes[SIDE_OTHER]);
    table_put_flag(table, heaps->certainty == LOSS_CERTAIN);
}

static void add_holders(const struct comparison *comparison, GPtrArray *tables)
{
    struct table *table = tables_add(tables, "HOLDERS", "PATH", "TYPE", "OWN CHANGE",
                                     BOTH("REACHED BYTES"), BOTH("RETAINED BYTES"), "ELEMENT TYPE",
                                     "ELEMENT COUNT CHANGE", "FUNCTION", "SOURCE");
    for (guint i = 0; i < comparison->heaps.holders->len; i++) {
        const struct holder_change *row = SLOT(comparison->heaps.holders, struct holder_change, i);
        g_autofree char *path = holder_path(row->snapshot, row->number);
        OWNED_STACK printed = {0};
        if (row->has_stack)
            presence_print(comparison, &row->presence, &printed);
        table_put_texts(table, path, HOLDER_AT(row->snapshot, row->number)->record.type);
        table_put_change(table, (int64_t)row->own_change);
        put_listed(table, row->presence.in, row->reached);
        put_listed(table, row->presence.in, row->retained);
        table_put_text(table, row->member_type);
        table_put_change(table, (int64_t)row->member_change);
        table_put_texts(table, printed.function, printed.source);
    }
}

static void add_types(GArray *types, GPtrArray *tables)
{
    struct table *table = tables_add(tables, "HEAP CONTENTS", "TYPE", BOTH("COUNT"), BOTH("BYTES"));
    for (guint i = 0; i < types->len; i++) {
        const struct type_change *row = SLOT(types, struct type_change, i);
        g_autofree char *name = contents_name(row->contents);
        table_put_text(table, name);
        put_listed(table, row->in, row->counts);
        put_listed(table, row->in, row->bytes);
    }
}

static void add_events(const struct comparison *comparison, GPtrArray *tables)
{
    add_totals(comparison->totals, tables);
    for (enum launch_level level = 0; level < LEVEL_COUNT; level++)
        add_launches(comparison, level, tables);
    for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
        add_stacks(comparison, measure, tables);
}

GPtrArray *comparison_tabulate(const struct comparison *comparison)
{
    GPtrArray *tables = tables_new();
    add_details(comparison, tables);
    if (!comparison->is_only_heaps)
        add_events(comparison, tables);
    if (comparison->heaps.holders) {
        add_heap_totals(&comparison->heaps, tables);
        add_holders(comparison, tables);
        add_types(comparison->heaps.types, tables);
    }
    compare_page(comparison, tables);
    return tables;
}
