/* The call stacks whose figures changed by more than sampling explains. */
#include <string.h>

#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/stack_match.h"

/* The stacks of one function whose own changes are all within their margins. */
struct pool {
    struct stack_change sum; /* with the stack that changed most */
    uint64_t largest;
    GPtrArray *stacks;
};

static uint64_t distance_of(const struct stack_change *change)
{
    return magnitude(change->other.amount.bytes - change->base.amount.bytes);
}

static int compare_memory(const struct stack_change *a, const struct stack_change *b)
{
    return COMPARE(a->total->layer, b->total->layer)
               ?: strverscmp(a->total->device, b->total->device);
}

static int compare_changes(const void *left, const void *right)
{
    const struct stack_change *a = left, *b = right;
    return compare_memory(a, b) ?: COMPARE(distance_of(b), distance_of(a)) ?:
           COMPARE(magnitude(b->other.amount.count - b->base.amount.count), magnitude(a->other.amount.count - a->base.amount.count)) ?:
           COMPARE(a->sites[SIDE_OTHER], b->sites[SIDE_OTHER]) ?:
           COMPARE(a->sites[SIDE_BASE], b->sites[SIDE_BASE]);
}

static struct stack_change change_of(const struct comparison *comparison,
                                     const struct matched_stack *stack, enum stack_measure measure)
{
    const struct replay *replay = comparison->sides[matched_side(stack)].replay;
    const struct site *site = replay_site(replay, stack->site[matched_side(stack)]);
    const struct total *total = replay_ledger(replay, site->ledger)->total;
    return (struct stack_change){{{stack->site[SIDE_BASE], stack->site[SIDE_OTHER]},
                                  total->layer,
                                  site->stack,
                                  matched_side(stack)},
                                 total,
                                 stack->site,
                                 stack->amounts[SIDE_BASE][measure],
                                 stack->amounts[SIDE_OTHER][measure],
                                 .stack_count = 1};
}

static void free_pool(void *pool)
{
    g_ptr_array_unref(((struct pool *)pool)->stacks);
    g_free(pool);
}

/* Only the heap is sampled, and lines may have moved, so a function's name is key enough. */
static void add_to_pool(const struct comparison *comparison, GHashTable *pools,
                        struct matched_stack *stack, const struct stack_change *change)
{
    OWNED_STACK printed;
    presence_print(comparison, &change->presence, &printed);
    struct pool *pool = g_hash_table_lookup(pools, printed.function);
    if (!pool) {
        pool = g_new(struct pool, 1);
        *pool = (struct pool){.stacks = g_ptr_array_new()};
        g_hash_table_insert(pools, g_strdup(printed.function), pool);
    }
    struct stack_change *sum = &pool->sum;
    if (distance_of(change) >= pool->largest) {
        pool->largest = distance_of(change);
        sum->total = change->total;
        sum->sites = change->sites;
        sum->presence.layer = change->presence.layer;
        sum->presence.stack = change->presence.stack;
        sum->presence.side = change->presence.side;
    }
    EACH_SIDE (side)
        sum->presence.in[side] |= change->presence.in[side];
    sampled_amount_add(&sum->base, &change->base);
    sampled_amount_add(&sum->other, &change->other);
    sum->stack_count++;
    g_ptr_array_add(pool->stacks, stack);
}

/*
 * Noise can move an estimated peak to another moment that is about as high, where other stacks
 * hold the memory. So unless the peak itself changed, a stack must have changed in another way too.
 */
static bool may_have_moved(const struct comparison *comparison, const struct matched_stack *stack,
                           const struct total *total)
{
    const struct total_change *row = comparison_total(comparison, total);
    const struct sampled_amount *base = &row->amounts[SIDE_BASE][STACK_AT_PEAK];
    const struct sampled_amount *other = &row->amounts[SIDE_OTHER][STACK_AT_PEAK];
    return change_is_estimated(base, other) && !change_is_significant(base, other) &&
           !stack->has_changed[STACK_ALLOCATED] && !stack->has_changed[STACK_LIVE];
}

/* Of struct stack_change. Unref it. */
static GArray *find_changes(const struct comparison *comparison, enum stack_measure measure)
{
    GArray *changes = SLOTS_NEW(struct stack_change);
    g_autoptr(GHashTable) pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_pool);
    for (guint i = 0; i < comparison->stacks->len; i++) {
        struct matched_stack *stack = SLOT(comparison->stacks, struct matched_stack, i);
        struct stack_change change = change_of(comparison, stack, measure);
        if (measure == STACK_AT_PEAK && may_have_moved(comparison, stack, change.total))
            continue;
        stack->has_changed[measure] = change_is_significant(&change.base, &change.other);
        if (stack->has_changed[measure])
            g_array_append_val(changes, change);
        else if (change_is_estimated(&change.base, &change.other))
            add_to_pool(comparison, pools, stack, &change);
    }

    g_autoptr(GList) list = g_hash_table_get_values(pools);
    for (const GList *link = list; link; link = link->next) {
        const struct pool *pool = link->data;
        if (!change_is_significant(&pool->sum.base, &pool->sum.other))
            continue;
        g_array_append_val(changes, pool->sum);
        for (guint i = 0; i < pool->stacks->len; i++)
            ((struct matched_stack *)pool->stacks->pdata[i])->has_changed[measure] = true;
    }
    return changes;
}

/*
 * A total's change that is within its margin is mostly noise. It is replaced by the sum of the
 * stacks that did change, so that the two agree.
 */
static void settle_totals(const struct comparison *comparison, enum stack_measure measure,
                          GArray *changes)
{
    for (guint i = 0; i < changes->len; i++) {
        const struct stack_change *change = SLOT(changes, struct stack_change, i);
        comparison_total(comparison, change->total)->changes[measure] +=
            change->other.amount.bytes - change->base.amount.bytes;
    }
    for (guint i = 0; i < comparison->totals->len; i++) {
        struct total_change *row = SLOT(comparison->totals, struct total_change, i);
        const struct sampled_amount *base = &row->amounts[SIDE_BASE][measure];
        const struct sampled_amount *other = &row->amounts[SIDE_OTHER][measure];
        /* The peaks of several processes can change by more than their common peak does. */
        if (change_is_significant(base, other) ||
            magnitude(row->changes[measure]) > change_margin(base, other))
            row->changes[measure] = other->amount.bytes - base->amount.bytes;
    }
}

static GArray *rank_changes(const struct comparison *comparison, enum stack_measure measure)
{
    g_autoptr(GArray) all = find_changes(comparison, measure);
    settle_totals(comparison, measure, all);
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

/* A total is as uncertain as its stacks together. The replay knows the peak's variance better. */
static void add_uncertainty(const struct comparison *comparison, const struct matched_stack *stack)
{
    struct total_change *row =
        comparison_total(comparison, change_of(comparison, stack, STACK_LIVE).total);
    EACH_SIDE (side) {
        for (enum stack_measure measure = 0; measure < STACK_MEASURES; measure++) {
            struct sampled_amount part = stack->amounts[side][measure];
            part.amount = (struct amount){0};
            part.variance = measure == STACK_AT_PEAK ? 0 : part.variance;
            sampled_amount_add(&row->amounts[side][measure], &part);
        }
    }
}

void compare_stacks(struct comparison *comparison)
{
    comparison->stacks = stacks_match(comparison);
    for (guint i = 0; i < comparison->stacks->len; i++)
        add_uncertainty(comparison, SLOT(comparison->stacks, struct matched_stack, i));
    comparison->changes[STACK_ALLOCATED] = rank_changes(comparison, STACK_ALLOCATED);
    comparison->changes[STACK_LIVE] = rank_changes(comparison, STACK_LIVE);
    /* Last, as may_have_moved() reads the verdicts of the other two. */
    comparison->changes[STACK_AT_PEAK] = rank_changes(comparison, STACK_AT_PEAK);
}
