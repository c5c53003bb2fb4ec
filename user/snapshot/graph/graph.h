/*
 * The pointers between blocks, found in one pass over the memory. Any aligned word that points into
 * a block is taken for a pointer. The nodes are the blocks, in their order, and then the roots.
 */
#pragma once

#include "snapshot/graph/block_index.h"
#include "snapshot/native/native.h"
#include "snapshot/python/python.h"

#define MAX_NODES (UINT32_C(1) << 28)
#define MAX_EDGE_WORD ((UINT32_C(1) << 28) - 1)

struct edge {
    uint64_t to : 29;
    uint64_t word : 28;   /* of the pointer, in its block or root */
    uint64_t to_word : 6; /* see pointed_word() */
    uint64_t is_weak : 1;
};

struct graph {
    /* The caller fills in these. */
    struct heap *heap;
    const GArray *roots;
    const struct recorded_blocks *recorded; /* in rising order */
    struct python_heap *python;             /* or NULL */
    struct native_names *native;
    uint32_t max_edges;

    uint32_t block_count, node_count;
    struct block_index *index;
    uint32_t *first_edges; /* by node, and one more */
    struct edge *edges;
    uint64_t unread_bytes;
};

/* Also gives the blocks their types. False if there are more than `max_edges` pointers. */
bool graph_scan(struct graph *graph);
void graph_clear(struct graph *graph);

static inline struct heap_block *graph_block(const struct graph *graph, uint32_t node)
{
    return &g_array_index(graph->heap->blocks, struct heap_block, node);
}

/* NULL for a block. */
static inline const struct root *graph_root(const struct graph *graph, uint32_t node)
{
    return node < graph->block_count
               ? NULL
               : &g_array_index(graph->roots, struct root, node - graph->block_count);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable. */
#define FOR_EACH_EDGE(edge, graph, node)                                        \
    for (const struct edge *edge = (graph)->edges + (graph)->first_edges[node]; \
         (edge) < (graph)->edges + (graph)->first_edges[(node) + 1]; (edge)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The block that holds an address, or NO_BLOCK. */
uint32_t graph_find(const struct graph *graph, uint64_t address);
/* What a node counts for in a holder: of a mapping only the touched part, and nothing of a root. */
uint64_t graph_node_bytes(const struct graph *graph, uint32_t node);
/* Asks the namers. `shape` is that of `from`, and `bytes` is as in struct reference. */
struct path_step graph_name_edge(const struct graph *graph, uint32_t from, uint32_t shape,
                                 struct edge edge, uint64_t bytes);
