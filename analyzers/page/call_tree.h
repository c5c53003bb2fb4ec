/* Stacks merged by function and line, outermost frames first, and pruned to what a page can hold.
 */
#pragma once

#include "base/table.h"
#include "replay/call_stacks.h"

#define TREE_FIGURES 8

struct tree_node {
    struct tree_node *parent; /* NULL for a root */
    struct tree_node *first_child;
    struct tree_node *culprit; /* where a stack ends here: the node of its FUNCTION */
    struct printed_frame frame;
    uint32_t id; /* from 1, and greater than its parent's */
    uint32_t group;
    uint32_t pin;
    uint64_t own[TREE_FIGURES]; /* the caller's to add to */
    struct tree_node *heir; /* once pruned: the node that has its figures, which may be itself */
};

struct call_tree;

struct call_tree *call_tree_new(void);
void call_tree_free(struct call_tree *tree);
DEFINE_OWNED(call_tree, call_tree_free)

/* All that comes under it has its `group`. No text is copied, here or below. */
struct tree_node *call_tree_add_root(struct call_tree *tree, const char *name, uint32_t group);
struct tree_node *call_tree_add_frame(struct call_tree *tree, struct tree_node *parent,
                                      const struct printed_frame *frame);
/* The node of the innermost of `frames`, as call_stacks_list() gives them, under `caller`. */
struct tree_node *call_tree_add(struct call_tree *tree, struct tree_node *caller,
                                const GArray *frames);

/* It and its callers are kept before those with a lower `priority`, which is above 0, or none. */
void tree_node_pin(struct tree_node *node, uint32_t priority);

/*
 * Keeps the nodes with the largest share of any figure; the rest go to their culprit if that is
 * kept, or else to a child of the nearest one kept. Returns the nodes that remain, parents first,
 * and counts those that do not. Unref it.
 */
GPtrArray *call_tree_prune(struct call_tree *tree, uint64_t *omitted);

#define TREE_COLUMNS "node", "parent", "ledger", "culprit", "name", "source", "module", "python"
/* Their cells, and then the first `count` figures. */
void tree_node_put(const struct tree_node *node, struct table *table, unsigned count);
