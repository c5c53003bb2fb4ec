/* TOP ALLOCATORS, AT PEAK and LIVE AT END: the call stacks whose figures changed. */
#include <string.h>

#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/stack_match.h"
#include "session/layers.h"

static const char *const TITLES[MEASURE_COUNT] = {[MEASURE_ALLOCATED] = "TOP ALLOCATORS",
                                                  [MEASURE_AT_PEAK] = "AT PEAK",
                                                  [MEASURE_LIVE] = "LIVE AT END"};

struct changed_stack {
    const struct matched_stack *stack;
    const struct ledger *ledger;
    struct amount base, other;
};

static int compare_memory(const struct changed_stack *a, const struct changed_stack *b)
{
    return COMPARE(a->ledger->layer, b->ledger->layer)
               ?: strverscmp(a->ledger->device, b->ledger->device);
}

static int compare_changes(const void *left, const void *right)
{
    const struct changed_stack *a = left, *b = right;
    return compare_memory(a, b) ?:
           COMPARE(magnitude(b->other.bytes - b->base.bytes), magnitude(a->other.bytes - a->base.bytes)) ?:
           COMPARE(magnitude(b->other.count - b->base.count), magnitude(a->other.count - a->base.count)) ?:
           COMPARE(a->stack->site[SIDE_OTHER], b->stack->site[SIDE_OTHER]) ?:
           COMPARE(a->stack->site[SIDE_BASE], b->stack->site[SIDE_BASE]);
}

static GArray *rank_changes(const struct comparison *comparison, enum stack_measure measure)
{
    GArray *changes = SLOTS_NEW(struct changed_stack);
    for (guint i = 0; i < comparison->stacks->len; i++) {
        const struct matched_stack *stack =
            &g_array_index(comparison->stacks, struct matched_stack, i);
        const struct replay *replay = comparison->sides[matched_side(stack)].replay;
        const struct site *site = replay_site(replay, stack->site[matched_side(stack)]);
        struct changed_stack change = {stack, replay_ledger(replay, site->ledger),
                                       stack->amounts[SIDE_BASE][measure],
                                       stack->amounts[SIDE_OTHER][measure]};
        if (change.base.bytes != change.other.bytes || change.base.count != change.other.count)
            g_array_append_val(changes, change);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

static void put_change(const struct comparison *comparison, struct table *table,
                       const struct changed_stack *change)
{
    const uint32_t *sites = change->stack->site;
    struct printed_stack printed[SIDE_COUNT] = {0};
    EACH_SIDE (side) {
        if (sites[side])
            call_stacks_print(comparison->sides[side].stacks, sites[side], &printed[side]);
    }
    const struct printed_stack *shown = &printed[matched_side(change->stack)];
    table_put_text(table, shown->function);
    table_put_text(table, shown->source);
    table_put_text(table, shown->module);
    table_put_text(table, layer_name(change->ledger->layer));
    table_put_text(table, change->ledger->device);
    table_put_presence(table, sites[SIDE_BASE], sites[SIDE_OTHER]);
    table_put_both(table, change->base.count, change->other.count);
    table_put_both(table, change->base.bytes, change->other.bytes);
    table_put_text(table, printed[SIDE_BASE].source);
    table_put_text(table, shown->text);
    EACH_SIDE (side)
        printed_stack_clear(&printed[side]);
}

static void compare_measure(struct comparison *comparison, enum stack_measure measure)
{
    struct table *table = comparison_add_table(comparison, TITLES[measure]);
    table_add_columns(table, "FUNCTION", "SOURCE", "MODULE", "LAYER", "DEVICE", "IN", BOTH("COUNT"),
                      BOTH("BYTES"), "BASE SOURCE", "CALL STACK", NULL);
    g_autoptr(GArray) changes = rank_changes(comparison, measure);
    uint64_t cutoff = comparison->options.cutoff ?: UINT64_MAX, rank = 0;
    for (guint i = 0; i < changes->len; i++) {
        const struct changed_stack *change = &g_array_index(changes, struct changed_stack, i);
        rank = i && !compare_memory(change - 1, change) ? rank + 1 : 0;
        if (rank < cutoff)
            put_change(comparison, table, change);
    }
}

void compare_stacks(struct comparison *comparison)
{
    comparison->stacks = stacks_match(comparison->sides, comparison->layers);
    for (enum stack_measure measure = 0; measure < MEASURE_COUNT; measure++)
        compare_measure(comparison, measure);
}
