/* The call stacks whose figures changed. */
#include <string.h>

#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/stack_match.h"

static int compare_memory(const struct stack_change *a, const struct stack_change *b)
{
    return COMPARE(a->total->layer, b->total->layer)
               ?: strverscmp(a->total->device, b->total->device);
}

static int compare_changes(const void *left, const void *right)
{
    const struct stack_change *a = left, *b = right;
    return compare_memory(a, b) ?:
           COMPARE(magnitude(b->other.bytes - b->base.bytes), magnitude(a->other.bytes - a->base.bytes)) ?:
           COMPARE(magnitude(b->other.count - b->base.count), magnitude(a->other.count - a->base.count)) ?:
           COMPARE(a->sites[SIDE_OTHER], b->sites[SIDE_OTHER]) ?:
           COMPARE(a->sites[SIDE_BASE], b->sites[SIDE_BASE]);
}

static GArray *rank_changes(const struct comparison *comparison, enum stack_measure measure)
{
    g_autoptr(GArray) all = SLOTS_NEW(struct stack_change);
    for (guint i = 0; i < comparison->stacks->len; i++) {
        const struct matched_stack *stack = SLOT(comparison->stacks, struct matched_stack, i);
        const struct replay *replay = comparison->sides[matched_side(stack)].replay;
        const struct site *site = replay_site(replay, stack->site[matched_side(stack)]);
        const struct total *total = replay_ledger(replay, site->ledger)->total;
        struct stack_change change = {
            {{stack->site[SIDE_BASE], stack->site[SIDE_OTHER]}, total->layer, site->stack},
            total,
            stack->site,
            stack->amounts[SIDE_BASE][measure],
            stack->amounts[SIDE_OTHER][measure]};
        if (change.base.bytes != change.other.bytes || change.base.count != change.other.count)
            g_array_append_val(all, change);
    }
    g_array_sort(all, compare_changes);

    GArray *kept = SLOTS_NEW(struct stack_change);
    struct cutoff cutoff = {.limit = comparison->options.cutoff};
    for (guint i = 0, group = 0; i < all->len; i++) {
        const struct stack_change *change = SLOT(all, struct stack_change, i);
        group += i && compare_memory(change - 1, change);
        if (cutoff_admits(&cutoff, group, 0))
            g_array_append_vals(kept, change, 1);
    }
    return kept;
}

void compare_stacks(struct comparison *comparison)
{
    comparison->stacks = stacks_match(comparison->sides, comparison->layers);
    for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++)
        comparison->changes[measure] = rank_changes(comparison, measure);
}
