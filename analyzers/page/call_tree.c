#include "analyzers/page/call_tree.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/units.h"

#define MAX_NODES 40000
#define MAX_TEXT (6 * MIB)
#define SLAB_NODES 4096
#define PRUNED_NAME "[smaller stacks]"

struct call_tree {
    GPtrArray *nodes;     /* entry 0 is NULL */
    GPtrArray *slabs;     /* that hold the nodes */
    GHashTable *children; /* all but first children, which most are */
};

/* A node while the tree is pruned. */
struct candidate {
    uint32_t id;
    double weight;
};

struct sums {
    double of[TREE_FIGURES];
};

static guint hash_place(const void *pointer)
{
    const struct tree_node *node = pointer;
    return hash_more(hash_more(0, (uintptr_t)node->parent), (uintptr_t)node->frame.name) +
           node->frame.line;
}

static bool is_same_source(const struct printed_frame *a, const struct printed_frame *b)
{
    return *a->file ? a->file == b->file && a->line == b->line : !*b->file;
}

static gboolean is_same_place(const void *left, const void *right)
{
    const struct tree_node *a = left, *b = right;
    return a->parent == b->parent && a->frame.name == b->frame.name &&
           is_same_source(&a->frame, &b->frame);
}

struct call_tree *call_tree_new(void)
{
    struct call_tree *tree = g_new(struct call_tree, 1);
    *tree = (struct call_tree){g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free),
                               g_hash_table_new(hash_place, is_same_place)};
    g_ptr_array_add(tree->nodes, NULL);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    g_hash_table_unref(tree->children);
    g_ptr_array_unref(tree->nodes);
    g_ptr_array_unref(tree->slabs);
    g_free(tree);
}

static struct tree_node *add_node(struct call_tree *tree, struct tree_node *parent,
                                  const struct printed_frame *frame)
{
    guint place = (tree->nodes->len - 1) % SLAB_NODES;
    if (!place)
        g_ptr_array_add(tree->slabs, g_new(struct tree_node, SLAB_NODES));
    struct tree_node *node = (struct tree_node *)tree->slabs->pdata[tree->slabs->len - 1] + place;
    *node = (struct tree_node){parent, .frame = *frame, .id = tree->nodes->len,
                               .group = parent ? parent->group : 0};
    g_ptr_array_add(tree->nodes, node);
    return node;
}

struct tree_node *call_tree_add_root(struct call_tree *tree, const char *name, uint32_t group)
{
    struct tree_node *root = add_node(tree, NULL, &(struct printed_frame){name, "", "", .line = 0});
    root->group = group;
    return root;
}

struct tree_node *call_tree_add_frame(struct call_tree *tree, struct tree_node *parent,
                                      const struct printed_frame *frame)
{
    struct tree_node wanted = {parent, .frame = *frame};
    wanted.frame.line = *frame->file ? frame->line : 0;
    if (!parent->first_child)
        return parent->first_child = add_node(tree, parent, &wanted.frame);
    if (is_same_place(parent->first_child, &wanted))
        return parent->first_child;
    struct tree_node *child = g_hash_table_lookup(tree->children, &wanted);
    if (!child)
        g_hash_table_add(tree->children, child = add_node(tree, parent, &wanted.frame));
    return child;
}

struct tree_node *call_tree_add(struct call_tree *tree, struct tree_node *caller,
                                const GArray *frames)
{
    struct tree_node *node = caller, *culprit = caller;
    for (guint i = frames->len; i-- > 0;) {
        node = call_tree_add_frame(tree, node, FRAME_AT(frames, i));
        culprit = FRAME_AT(frames, i)->is_wrapper ? culprit : node;
    }
    node->culprit = culprit;
    return node;
}

void tree_node_pin(struct tree_node *node, uint32_t priority)
{
    for (; node && node->pin < priority; node = node->parent)
        node->pin = priority;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->id, b->id);
}

/* Returns the weight that a later node must exceed to have a chance. */
static double keep_heaviest(GArray *candidates, guint most)
{
    g_array_sort(candidates, heaviest_first);
    if (candidates->len < most)
        return -1;
    return g_array_index(g_array_set_size(candidates, most), struct candidate, most - 1).weight;
}

/*
 * A share is of the mean, by ratio, of the node's own root and the greatest: small ledgers get less
 * room than large ones, but some. No node comes before its parent.
 */
static GArray *rank_nodes(const struct call_tree *tree)
{
    guint count = tree->nodes->len;
    /* By id: the figures of a node and all under it, and then what one is worth in its ledger. */
    g_autofree struct sums *all = g_new0(struct sums, count);
    struct sums greatest = {0};
    guint most = MAX_NODES; /* besides the roots */
    for (guint id = count; --id > 0;) {
        const struct tree_node *node = tree->nodes->pdata[id];
        most += !node->parent;
        for (unsigned i = 0; i < TREE_FIGURES; i++) {
            all[id].of[i] += (double)node->own[i];
            if (node->parent)
                all[node->parent->id].of[i] += all[id].of[i];
            else
                greatest.of[i] = MAX(greatest.of[i], all[id].of[i]);
        }
    }
    GArray *ranked = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    double least = -1;
    for (guint id = 1; id < count; id++) {
        const struct tree_node *node = tree->nodes->pdata[id], *parent = node->parent;
        double weight = !parent ? INFINITY : node->pin ? 1.0 + node->pin : 0;
        for (unsigned i = 0; i < TREE_FIGURES; i++) {
            double worth =
                parent ? all[parent->id].of[i] : 1 / sqrt(all[id].of[i] * greatest.of[i] + 1);
            weight = MAX(weight, all[id].of[i] * worth);
            all[id].of[i] = worth;
        }
        if (weight > least)
            g_array_append_vals(ranked, &(struct candidate){id, weight}, 1);
        if (ranked->len == 2 * most)
            least = keep_heaviest(ranked, most);
    }
    keep_heaviest(ranked, most);
    return ranked;
}

/* Marks those that fit as their own heirs. */
static void choose_nodes(const struct call_tree *tree)
{
    guint count = tree->nodes->len;
    g_autoptr(GArray) ranked = rank_nodes(tree);
    g_autofree uint32_t *children_left = g_new0(uint32_t, count);
    for (guint id = 1; id < count; id++) {
        const struct tree_node *parent = ((struct tree_node *)tree->nodes->pdata[id])->parent;
        children_left[parent ? parent->id : 0]++;
    }
    size_t nodes = 0, text = 0;
    for (guint i = 0; i < ranked->len; i++) {
        struct tree_node *node = tree->nodes->pdata[g_array_index(ranked, struct candidate, i).id];
        if (node->parent && (nodes >= MAX_NODES || text >= MAX_TEXT))
            break;
        node->heir = node;
        text += strlen(node->frame.name) + strlen(node->frame.file);
        /* Children that are left out need a node to go to. */
        nodes += 1 + (children_left[node->id] != 0);
        nodes -= node->parent && --children_left[node->parent->id] == 0;
    }
}

GPtrArray *call_tree_prune(struct call_tree *tree, uint64_t *omitted)
{
    static const struct printed_frame pruned = {PRUNED_NAME, "", "", .line = 0};
    choose_nodes(tree);
    GPtrArray *kept = g_ptr_array_new();
    for (guint id = 1; id < tree->nodes->len; id++) {
        struct tree_node *node = tree->nodes->pdata[id];
        if (node->heir) {
            g_ptr_array_add(kept, node);
            continue;
        }
        ++*omitted;
        if (!node->culprit)
            continue;
        struct tree_node *kept_caller = node->parent;
        while (kept_caller->heir != kept_caller)
            kept_caller = kept_caller->parent;
        struct tree_node *heir = node->culprit->heir == node->culprit
                                     ? node->culprit
                                     : call_tree_add_frame(tree, kept_caller, &pruned);
        node->heir = heir->heir = heir->culprit = heir;
        for (unsigned figure = 0; figure < TREE_FIGURES; figure++)
            node->heir->own[figure] += node->own[figure];
    }
    return kept;
}

void tree_node_put(const struct tree_node *node, struct table *table, unsigned count)
{
    const struct printed_frame *frame = &node->frame;
    g_autofree char *source =
        frame->line ? g_strdup_printf("%s:%u", frame->file, frame->line) : NULL;
    table_put_number(table, node->id);
    table_put_if(table, node->parent, node->parent ? node->parent->id : 0);
    table_put_number(table, node->group);
    table_put_if(table, node->culprit, node->culprit ? node->culprit->id : 0);
    table_put_texts(table, frame->name, source ?: frame->file, *frame->file ? "" : frame->module);
    table_put_number(table, frame->is_python);
    for (unsigned figure = 0; figure < count; figure++)
        table_put_number(table, node->own[figure]);
}
