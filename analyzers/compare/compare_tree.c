/* The page's `differences`: a call tree for each layer and device, with both sides' figures. */
#include "analyzers/compare/compare_parts.h"
#include "analyzers/compare/stack_match.h"
#include "analyzers/page/call_tree.h"
#include "session/layers.h"

static const enum stack_measure MEASURES[] = {STACK_AT_PEAK, STACK_LIVE, STACK_ALLOCATED};

struct builder {
    struct call_tree *tree;
    GStringChunk *strings;
    GHashTable *names; /* from a side's own pointer to the one that both share */
    GHashTable *roots; /* by name */
    GArray *frames;
};

static struct tree_node *find_root(struct builder *builder, const struct ledger *ledger)
{
    g_autofree char *text = g_strconcat(layer_name(ledger->layer), " ", ledger->device, NULL);
    char *name = g_string_chunk_insert_const(builder->strings, text);
    if (!g_hash_table_contains(builder->roots, name))
        g_hash_table_insert(builder->roots, name, call_tree_add_root(builder->tree, name, 0));
    return g_hash_table_lookup(builder->roots, name);
}

static const char *shared_name(struct builder *builder, const char *name)
{
    char *shared = g_hash_table_lookup(builder->names, name);
    if (!shared) {
        shared = g_string_chunk_insert_const(builder->strings, name);
        g_hash_table_insert(builder->names, (char *)name, shared);
    }
    return shared;
}

static void add_stack(struct builder *builder, const struct comparison *comparison,
                      const struct matched_stack *stack)
{
    const struct compared *shown = &comparison->sides[matched_side(stack)];
    const struct site *site = replay_site(shown->replay, stack->site[matched_side(stack)]);
    const struct ledger *ledger = replay_ledger(shown->replay, site->ledger);
    call_stacks_list(shown->stacks, ledger->layer, site->stack, builder->frames);
    for (guint i = 0; i < builder->frames->len; i++) {
        struct printed_frame *frame = FRAME_AT(builder->frames, i);
        frame->name = shared_name(builder, frame->name);
    }
    uint64_t *own = call_tree_add(builder->tree, find_root(builder, ledger), builder->frames)->own;
    /* Sampling noise must not colour the graph, so an unchanged stack has OTHER's bytes twice. */
    for (size_t i = 0; i < G_N_ELEMENTS(MEASURES); i++) {
        enum stack_measure measure = MEASURES[i];
        EACH_SIDE (side)
            own[i * SIDE_COUNT + side] +=
                stack->amounts[stack->has_changed[measure] ? side : SIDE_OTHER][measure]
                    .amount.bytes;
    }
}

void compare_tree(const struct comparison *comparison, GPtrArray *tables)
{
    OWNED(call_tree) *tree = call_tree_new(TREE_BY_NAME);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL),
                          roots = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) frames = SLOTS_NEW(struct printed_frame);
    struct builder builder = {tree, strings, names, roots, frames};
    /* A node has the source of the first stack through it, and OTHER's lines are the newer. */
    for (int side = SIDE_OTHER; side >= SIDE_BASE; side--) {
        for (guint i = 0; i < comparison->stacks->len; i++) {
            const struct matched_stack *stack = SLOT(comparison->stacks, struct matched_stack, i);
            if ((int)matched_side(stack) == side)
                add_stack(&builder, comparison, stack);
        }
    }

    struct table *table =
        tables_add(tables, "differences", "node", "parent", "name", "source", "role", "base peak",
                   "other peak", "base live", "other live", "base allocated", "other allocated");
    g_autoptr(GPtrArray) kept = call_tree_prune(tree, &table->omitted);
    for (guint i = 0; i < kept->len; i++) {
        tree_node_put_ids(kept->pdata[i], table);
        tree_node_put(kept->pdata[i], table, TREE_FIGURES);
    }
}
