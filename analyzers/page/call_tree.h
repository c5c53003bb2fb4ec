/*
 * Stacks merged by function and line, outermost frames first, and pruned to what a page can hold.
 * A node is a number from 1, greater than its parent's; 0 stands for none.
 */
#pragma once

#include "base/table.h"
#include "replay/call_stacks.h"

#define TREE_FIGURES 8

struct call_tree;

struct call_tree *call_tree_new(void);
void call_tree_free(struct call_tree *tree);
DEFINE_OWNED(call_tree, call_tree_free)

/* All that comes under it has its `group`. No text is copied, here or below. */
uint32_t call_tree_add_root(struct call_tree *tree, const char *name, uint32_t group);
/* The node of the innermost of `frames`, as call_stacks_list() gives them, under `caller`. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t caller, const GArray *frames);
/* A stack of two frames under `root`: `name`, and then the FUNCTION of the stack at `example`. */
uint32_t call_tree_add_stand_in(struct call_tree *tree, uint32_t root, const char *name,
                                uint32_t example);
uint32_t call_tree_parent(const struct call_tree *tree, uint32_t node);
uint32_t call_tree_group(const struct call_tree *tree, uint32_t node);

/* The node's own figures, for the caller to add to at once. */
uint64_t *call_tree_figures(struct call_tree *tree, uint32_t id);

/* It and its callers are kept before those with a lower `priority`, which is above 0, or none. */
void call_tree_pin(struct call_tree *tree, uint32_t id, uint32_t priority);

#define TREE_COLUMNS "node", "parent", "ledger", "culprit", "name", "source", "module", "python"
/*
 * Keeps the nodes with the largest share of any figure; the rest go to their culprit if that is
 * kept, or else to a child of the nearest one kept. Puts a row for each that remains, parents
 * first, with TREE_COLUMNS and the first `figures`. Counts the others as omitted.
 */
void call_tree_prune(struct call_tree *tree, struct table *table, unsigned figures);
/* Once pruned: the node that has the figures of a stack's own, which may be that one. */
uint32_t call_tree_heir(const struct call_tree *tree, uint32_t node);
