#include "analyzers/page/call_tree.h"

#include <math.h>
#include <string.h>

#include "base/address_map.h"
#include "base/numbers.h"
#include "base/units.h"

#define MAX_NODES 40000
#define MAX_TEXT (6 * MIB)
#define PRUNED_NAME "[smaller stacks]"
/* Weights are counted by this many of their leading bits. */
#define WEIGHT_CLASS_BITS 16

/* Small, as there may be millions. */
struct node {
    uint32_t parent;      /* 0 for a root */
    uint32_t first_child; /* which most children are */
    uint32_t culprit;     /* where a stack ends here: the node of its FUNCTION */
    uint32_t label, figures;
    uint32_t group, pin, heir;
};

/* How nodes print. Those that differ only in module or language have one `place`. */
struct label {
    const char *name, *file, *module;
    uint32_t line, place;
    bool is_python;
};

struct own_figures {
    uint64_t of[TREE_FIGURES];
};

struct call_tree {
    GArray *nodes, *labels, *figures; /* entry 0 of each is blank */
    struct address_map *label_ids; /* by the hash of their place, or the next free key after it */
    struct address_map *children;  /* by parent and place, for all but first children */
};

/* A node while the tree is pruned. */
struct candidate {
    uint32_t id;
    double weight;
};

static struct node *node_at(const struct call_tree *tree, uint32_t id)
{
    return &g_array_index(tree->nodes, struct node, id);
}

static const struct label *label_at(const struct call_tree *tree, uint32_t id)
{
    return &g_array_index(tree->labels, struct label, id);
}

static uint64_t *figures_at(const struct call_tree *tree, uint32_t index)
{
    return g_array_index(tree->figures, struct own_figures, index).of;
}

struct call_tree *call_tree_new(void)
{
    struct call_tree *tree = g_new(struct call_tree, 1);
    *tree = (struct call_tree){
        slots_reaching(SLOTS_NEW(struct node), 0), slots_reaching(SLOTS_NEW(struct label), 0),
        slots_reaching(SLOTS_NEW(struct own_figures), 0), address_map_new(sizeof(uint32_t)),
        address_map_new(sizeof(uint32_t))};
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    g_array_unref(tree->nodes);
    g_array_unref(tree->labels);
    g_array_unref(tree->figures);
    address_map_free(tree->label_ids);
    address_map_free(tree->children);
    g_free(tree);
}

static uint32_t find_label(struct call_tree *tree, const struct printed_frame *frame)
{
    struct label wanted = {frame->name,       *frame->file ? frame->file : NULL,
                           frame->module,     *frame->file ? frame->line : 0,
                           tree->labels->len, frame->is_python};
    uint64_t key = (uintptr_t)wanted.name * 0x10001 + (uintptr_t)wanted.file * 0x100000001 +
                   ((uint64_t)wanted.line << 44);
    for (bool added;; key++) {
        uint32_t *id = address_map_insert(tree->label_ids, key, &added);
        if (added)
            return *id = g_array_append_val(tree->labels, wanted)->len - 1;
        const struct label *label = label_at(tree, *id);
        if (label->name != wanted.name || label->file != wanted.file || label->line != wanted.line)
            continue;
        if (label->module == wanted.module && label->is_python == wanted.is_python)
            return *id;
        wanted.place = label->place;
    }
}

static uint32_t label_of_name(struct call_tree *tree, const char *name)
{
    return find_label(tree, &(struct printed_frame){name, "", "", .line = 0});
}

static uint32_t add_node(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    struct node node = {parent, .label = label, .group = node_at(tree, parent)->group};
    return g_array_append_val(tree->nodes, node)->len - 1;
}

uint32_t call_tree_add_root(struct call_tree *tree, const char *name, uint32_t group)
{
    uint32_t root = add_node(tree, 0, label_of_name(tree, name));
    node_at(tree, root)->group = group;
    return root;
}

static uint32_t find_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t first = node_at(tree, parent)->first_child, place = label_at(tree, label)->place;
    if (!first) {
        first = add_node(tree, parent, label);
        return node_at(tree, parent)->first_child = first;
    }
    if (label_at(tree, node_at(tree, first)->label)->place == place)
        return first;
    bool added;
    uint32_t *child = address_map_insert(tree->children, (uint64_t)parent << 32 | place, &added);
    if (added)
        *child = add_node(tree, parent, label);
    return *child;
}

uint32_t call_tree_add(struct call_tree *tree, uint32_t caller, const GArray *frames)
{
    uint32_t node = caller, culprit = caller;
    for (guint i = frames->len; i-- > 0;) {
        node = find_child(tree, node, find_label(tree, FRAME_AT(frames, i)));
        culprit = FRAME_AT(frames, i)->is_wrapper ? culprit : node;
    }
    node_at(tree, node)->culprit = culprit;
    return node;
}

uint32_t call_tree_add_stand_in(struct call_tree *tree, uint32_t root, const char *name,
                                uint32_t example)
{
    uint32_t caller = find_child(tree, root, label_of_name(tree, name));
    uint32_t node = find_child(tree, caller, node_at(tree, node_at(tree, example)->culprit)->label);
    return node_at(tree, node)->culprit = node;
}

uint32_t call_tree_parent(const struct call_tree *tree, uint32_t node)
{
    return node_at(tree, node)->parent;
}

uint32_t call_tree_group(const struct call_tree *tree, uint32_t node)
{
    return node_at(tree, node)->group;
}

uint32_t call_tree_heir(const struct call_tree *tree, uint32_t node)
{
    return node_at(tree, node)->heir;
}

uint64_t *call_tree_figures(struct call_tree *tree, uint32_t id)
{
    struct node *node = node_at(tree, id);
    node->figures = node->figures ?: tree->figures->len;
    return SLOT(tree->figures, struct own_figures, node->figures)->of;
}

void call_tree_pin(struct call_tree *tree, uint32_t id, uint32_t priority)
{
    for (; id && node_at(tree, id)->pin < priority; id = node_at(tree, id)->parent)
        node_at(tree, id)->pin = priority;
}

/*
 * Raises each weight to the node's share of one figure. A share is of the mean, by ratio, of the
 * node's own root and the greatest: small ledgers get less room than large ones, but some.
 */
static void weigh_by_figure(const struct call_tree *tree, unsigned figure, double *weights,
                            double *sums)
{
    /* By id: the figure of a node and all under it, and then what one is worth in its ledger. */
    memset(sums, 0, tree->nodes->len * sizeof *sums);
    double greatest = 0;
    for (uint32_t id = tree->nodes->len; --id > 0;) {
        const struct node *node = node_at(tree, id);
        double sum = sums[id] += (double)figures_at(tree, node->figures)[figure];
        sums[node->parent] += sum;
        if (!node->parent)
            greatest = MAX(greatest, sum);
    }
    for (uint32_t id = 1; id < tree->nodes->len; id++) {
        uint32_t parent = node_at(tree, id)->parent;
        double worth = parent ? sums[parent] : 1 / sqrt(sums[id] * greatest + 1);
        weights[id] = MAX(weights[id], sums[id] * worth);
        sums[id] = worth;
    }
}

/* By id; none is above its parent's. Free it. */
static double *weigh_nodes(const struct call_tree *tree)
{
    double *weights = g_new(double, tree->nodes->len);
    for (uint32_t id = 1; id < tree->nodes->len; id++) {
        const struct node *node = node_at(tree, id);
        weights[id] = !node->parent ? INFINITY : node->pin ? 1.0 + node->pin : 0;
    }
    uint64_t any[TREE_FIGURES] = {0};
    for (guint index = 1; index < tree->figures->len; index++)
        for (unsigned figure = 0; figure < TREE_FIGURES; figure++)
            any[figure] |= figures_at(tree, index)[figure];
    g_autofree double *sums = g_new(double, tree->nodes->len);
    for (unsigned figure = 0; figure < TREE_FIGURES; figure++)
        if (any[figure])
            weigh_by_figure(tree, figure, weights, sums);
    return weights;
}

/* Numbers that are not negative have the order of their bits. */
static unsigned weight_class(double weight)
{
    uint64_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return bits >> (64 - WEIGHT_CLASS_BITS);
}

/* That of the lightest of the `most` heaviest, which saves sorting all that are lighter. */
static unsigned least_class(const double *weights, uint32_t count, guint most)
{
    g_autofree uint32_t *counts = g_new0(uint32_t, 1 << WEIGHT_CLASS_BITS);
    for (uint32_t id = 1; id < count; id++)
        counts[weight_class(weights[id])]++;
    unsigned class = 1 << WEIGHT_CLASS_BITS;
    for (guint heavier = 0; class > 0 && heavier < most;)
        heavier += counts[--class];
    return class;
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

/* The heaviest `most`. No node comes before its parent. */
static GArray *rank_nodes(const struct call_tree *tree, guint most)
{
    g_autofree double *weights = weigh_nodes(tree);
    unsigned class = least_class(weights, tree->nodes->len, most);
    GArray *ranked = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    double least = -1;
    for (uint32_t id = 1; id < tree->nodes->len; id++) {
        if (weights[id] > least && weight_class(weights[id]) >= class)
            g_array_append_vals(ranked, &(struct candidate){id, weights[id]}, 1);
        if (ranked->len == 2 * most)
            least = keep_heaviest(ranked, most);
    }
    keep_heaviest(ranked, most);
    return ranked;
}

/* Marks those that fit as their own heirs. */
static void choose_nodes(const struct call_tree *tree)
{
    g_autofree uint32_t *children_left = g_new0(uint32_t, tree->nodes->len);
    for (uint32_t id = 1; id < tree->nodes->len; id++)
        children_left[node_at(tree, id)->parent]++;
    g_autoptr(GArray) ranked = rank_nodes(tree, MAX_NODES + children_left[0]);
    size_t nodes = 0, text = 0;
    for (guint i = 0; i < ranked->len; i++) {
        uint32_t id = g_array_index(ranked, struct candidate, i).id;
        struct node *node = node_at(tree, id);
        if (node->parent && (nodes >= MAX_NODES || text >= MAX_TEXT))
            break;
        node->heir = id;
        const struct label *label = label_at(tree, node->label);
        text += strlen(label->name) + strlen(label->file ?: "");
        /* Children that are left out need a node to go to. */
        nodes += 1 + (children_left[id] != 0);
        nodes -= node->parent && --children_left[node->parent] == 0;
    }
}

static bool is_kept(const struct call_tree *tree, uint32_t id)
{
    return node_at(tree, id)->heir == id;
}

static void pass_on_figures(struct call_tree *tree, uint32_t id, uint32_t heir)
{
    node_at(tree, id)->heir = node_at(tree, heir)->heir = node_at(tree, heir)->culprit = heir;
    uint64_t *sums = call_tree_figures(tree, heir);
    const uint64_t *own = figures_at(tree, node_at(tree, id)->figures);
    for (unsigned figure = 0; figure < TREE_FIGURES; figure++)
        sums[figure] += own[figure];
}

static void put_node(const struct call_tree *tree, uint32_t id, struct table *table,
                     unsigned figures)
{
    const struct node *node = node_at(tree, id);
    const struct label *label = label_at(tree, node->label);
    g_autofree char *source =
        label->line ? g_strdup_printf("%s:%u", label->file, label->line) : NULL;
    table_put_number(table, id);
    table_put_if(table, node->parent, node->parent);
    table_put_number(table, node->group);
    table_put_if(table, node->culprit, node->culprit);
    table_put_texts(table, label->name, source ?: label->file ?: "",
                    label->file ? "" : label->module);
    table_put_number(table, label->is_python);
    for (unsigned figure = 0; figure < figures; figure++)
        table_put_number(table, figures_at(tree, node->figures)[figure]);
}

void call_tree_prune(struct call_tree *tree, struct table *table, unsigned figures)
{
    choose_nodes(tree);
    uint32_t pruned = label_of_name(tree, PRUNED_NAME);
    /* By node that is left out: the nearest of its callers that is kept. */
    g_autofree uint32_t *kept_callers = g_new(uint32_t, tree->nodes->len);
    for (uint32_t id = 1; id < tree->nodes->len; id++) {
        const struct node *node = node_at(tree, id);
        if (node->heir)
            continue;
        table->omitted++;
        kept_callers[id] = is_kept(tree, node->parent) ? node->parent : kept_callers[node->parent];
        if (node->culprit)
            pass_on_figures(tree, id,
                            is_kept(tree, node->culprit)
                                ? node->culprit
                                : find_child(tree, kept_callers[id], pruned));
    }
    for (uint32_t id = 1; id < tree->nodes->len; id++)
        if (is_kept(tree, id))
            put_node(tree, id, table, figures);
}
