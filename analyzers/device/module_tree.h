/* PyTorch's modules as a tree, with the bytes that each had at its ledger's peak. */
#pragma once

#include "analyzers/core/analyzer.h"

struct module_node {
    const char *path;                                       /* as it is shown */
    const char *name;                                       /* its last part */
    uint64_t bytes[TENSOR_ROLES], total;                    /* with those of its submodules */
    uint32_t parent, first_child, last_child, next_sibling; /* indexes; or 0 */
};

/* Node 0 is the parent of the models. NULL if no module had any bytes. Unref it. */
GArray *module_tree_new(struct analysis *analysis, const struct ledger *ledger);
/* The node after `index` in depth-first order; 0 after the last. */
uint32_t module_tree_next(const GArray *tree, uint32_t index);

#define MODULE_AT(tree, index) (&g_array_index(tree, struct module_node, index))
