/* Matches the holders of both sides by path, and finds those in which the changes arise. */
#include <string.h>

#include "analyzers/compare/compare_parts.h"

/* A snapshot lists every holder of about half this part of its bytes, or half this size. */
#define UNLISTED_SHARE 1000
#define UNLISTED_BYTES (8 * KIB)
/* A holder whose children explain all but this part of its change gets no row. */
#define REMAINDER_SHARE 10

struct node {
    struct holder_change change;
    const char *step;
    struct node *parent,
        *elements;                /* the child, as "[i]", that has grown or shrunk most in count */
    bool is_covered;              /* by the row of an ancestor */
    uint64_t explained, turnover; /* by the rows below it: their sum, and that of their sizes */
};

struct tree {
    GPtrArray *nodes; /* parents first */
    GHashTable *by_step;
    uint64_t unlisted[SIDE_COUNT]; /* the most that a holder may have where it is absent */
};

static guint hash_node(const void *pointer)
{
    const struct node *node = pointer;
    return g_str_hash(node->step) * 31 + g_direct_hash(node->parent);
}

static gboolean nodes_are_equal(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    return a->parent == b->parent && !strcmp(a->step, b->step);
}

static void add_snapshot(struct tree *tree, const struct comparison *comparison, enum side side,
                         const struct heap_snapshot *snapshot)
{
    g_autoptr(GPtrArray) by_number = g_ptr_array_new();
    g_ptr_array_add(by_number, NULL);
    tree->unlisted[side] =
        MAX(tree->unlisted[side], MAX(snapshot->head.bytes / UNLISTED_SHARE, UNLISTED_BYTES));
    for (uint32_t number = 1; number < snapshot->holders->len; number++) {
        const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
        struct node key = {.step = holder->step, .parent = by_number->pdata[holder->parent]};
        struct node *node = g_hash_table_lookup(tree->by_step, &key);
        if (!node) {
            node = g_memdup2(&key, sizeof key);
            g_hash_table_add(tree->by_step, node);
            g_ptr_array_add(tree->nodes, node);
        }
        g_ptr_array_add(by_number, node);
        struct holder_change *change = &node->change;
        change->presence.in[side] = true;
        change->snapshot = snapshot;
        change->number = number;
        change->counts[side] += holder->count;
        change->reached[side] += holder->reached_bytes;
        change->retained[side] += holder->retained_bytes;
        if (holder->ledger) {
            change->has_stack = true;
            change->presence.side = side;
            change->presence.stack = holder->stack;
            change->presence.layer =
                replay_ledger(comparison->sides[side].replay, holder->ledger)->layer;
        }
    }
}

/* 0 for one that may have been as large on the side that does not list it. */
static uint64_t change_of(const struct tree *tree, const struct node *node)
{
    uint64_t change = SIDES_CHANGE(node->change.reached);
    EACH_SIDE (side)
        if (!node->change.presence.in[side] && magnitude(change) <= tree->unlisted[side])
            return 0;
    return change;
}

static double relative_change(const uint64_t values[SIDE_COUNT])
{
    return (double)(int64_t)SIDES_CHANGE(values) /
           (double)MAX(MAX(values[SIDE_BASE], values[SIDE_OTHER]), 1);
}

/* Whether it changed mainly by referring to more or fewer blocks, and not by what each holds. */
static bool changed_by_count(const struct tree *tree, const struct node *node)
{
    const struct holder_change *change = &node->change;
    enum side larger = relative_change(change->reached) < 0 ? SIDE_BASE : SIDE_OTHER;
    uint64_t owners = node->parent ? node->parent->change.counts[larger] : 0;
    return change_of(tree, node) && change->counts[larger] > MAX(owners, 1) &&
           relative_change(change->counts) / relative_change(change->reached) >= 0.5;
}

static void find_containers(const struct tree *tree)
{
    for (guint i = 0; i < tree->nodes->len; i++) {
        struct node *node = tree->nodes->pdata[i], *parent = node->parent;
        node->is_covered = parent && (parent->is_covered || changed_by_count(tree, parent));
        if (!parent || node->is_covered || *node->step != '[' || !changed_by_count(tree, node))
            continue;
        node->is_covered = true;
        if (!parent->elements ||
            magnitude(change_of(tree, node)) > magnitude(change_of(tree, parent->elements)))
            parent->elements = node;
    }
}

static void add_row(GArray *rows, const struct node *node, uint64_t own_change)
{
    struct holder_change row = node->change;
    row.own_change = own_change;
    row.has_rows_below = node->turnover;
    const struct holder_change *members = node->elements ? &node->elements->change : &row;
    row.member_type = HOLDER_AT(members->snapshot, members->number)->record.type;
    row.member_change = SIDES_CHANGE(members->counts);
    g_array_append_val(rows, row);
}

static int compare_rows(const void *left, const void *right)
{
    const struct holder_change *a = left, *b = right;
    return COMPARE(magnitude(b->own_change), magnitude(a->own_change));
}

void compare_holders(struct comparison *comparison, GPtrArray *const snapshots[SIDE_COUNT])
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_step = g_hash_table_new(hash_node, nodes_are_equal);
    struct tree tree = {nodes, .by_step = by_step};
    EACH_SIDE (side)
        for (guint i = 0; i < snapshots[side]->len; i++)
            add_snapshot(&tree, comparison, side, snapshots[side]->pdata[i]);
    find_containers(&tree);

    GArray *rows = comparison->heaps.holders = SLOTS_NEW(struct holder_change);
    for (guint i = nodes->len; i-- > 0;) {
        struct node *node = nodes->pdata[i];
        uint64_t change = change_of(&tree, node), own = change - node->explained;
        if (!node->is_covered && change && own &&
            (node->elements || magnitude(own) > node->turnover / REMAINDER_SHARE)) {
            add_row(rows, node, own);
            node->explained = change;
            node->turnover += magnitude(own);
        }
        if (node->parent) {
            node->parent->explained += node->explained;
            node->parent->turnover += node->turnover;
        }
    }
    g_array_sort(rows, compare_rows);
    g_array_set_size(rows, MIN(rows->len, comparison->options.cutoff ?: rows->len));
}
