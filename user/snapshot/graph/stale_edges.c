#include "snapshot/graph/stale_edges.h"

#include "base/units.h"

#define MIN_LARGE_BLOCK (64 * KIB)
/* In place of a count: all of its references have been found in Python's own blocks. */
#define EXPLAINED UINT8_MAX

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_STRONG_EDGE(edge, graph, node)                                \
    for (struct edge *edge = (graph)->edges + (graph)->first_edges[node];      \
         (edge) < (graph)->edges + (graph)->first_edges[(node) + 1]; (edge)++) \
        if (!(edge)->is_weak)
/* NOLINTEND(bugprone-macro-parentheses) */

static void weaken_unused_words(struct graph *graph, uint8_t *counts)
{
    g_autoptr(GArray) all = python_take_used_words(graph->python);
    FOR_EACH_IN (const struct used_words, used, all) {
        uint32_t node = graph_find(graph, used->address);
        if (node == NO_BLOCK)
            continue;
        struct heap_block *block = graph_block(graph, node);
        uint64_t skipped = (used->address - block->address) / 8;
        /* Its unused first words may have passed for a header. */
        bool was_mistaken = used->type && block->type && block->type != used->type;
        if (used->type) {
            block->type = used->type;
            counts[node] = 1;
        }
        for (uint32_t i = graph->first_edges[node]; i < graph->first_edges[node + 1]; i++) {
            uint64_t word = graph->edges[i].word - skipped;
            graph->edges[i].is_weak =
                (graph->edges[i].is_weak && !was_mistaken) || word < used->first ||
                word >= used->end ||
                (used->entry_words && (word - used->first) % used->entry_words == used->hash_word);
        }
    }
}

static bool is_pythons(const struct graph *graph, uint32_t node)
{
    return heap_type(graph->heap, graph_block(graph, node)->type)->language == TYPE_PYTHON;
}

/* A reference to an object has its address. What points further in is padding, or borrowed. */
static bool points_into_object(const struct graph *graph, const struct edge *edge)
{
    return (edge->to_word % 2 || edge->to_word > MAX_WORDS_BEFORE_OBJECT) &&
           python_is_object(graph->python, graph_block(graph, edge->to));
}

static void count_references(struct graph *graph, uint8_t *counts)
{
    for (uint32_t node = 0; node < graph->block_count; node++) {
        bool is_exact = is_pythons(graph, node);
        FOR_EACH_STRONG_EDGE (edge, graph, node) {
            uint8_t *count = &counts[edge->to];
            if (points_into_object(graph, edge))
                edge->is_weak = true;
            else if (is_exact && *count && *count != EXPLAINED && !--*count)
                *count = EXPLAINED;
        }
    }
}

void stale_edges_weaken_pythons(struct graph *graph, uint8_t *counts)
{
    weaken_unused_words(graph, counts);
    count_references(graph, counts);
    for (uint32_t node = 0; node < graph->node_count; node++) {
        const struct root *root = graph_root(graph, node);
        if (root ? root->kind > ROOT_PYTHON_FRAME : !is_pythons(graph, node))
            FOR_EACH_STRONG_EDGE (edge, graph, node)
                edge->is_weak = counts[edge->to] == EXPLAINED;
    }
}

void stale_edges_weaken_interior(struct graph *graph)
{
    enum {
        IS_SMALL,
        IS_LARGE,
        HAS_OWNER
    };
    g_autofree uint8_t *states = NULL;
    for (uint32_t node = 0; node < graph->block_count; node++) {
        if (graph_block(graph, node)->size < MIN_LARGE_BLOCK)
            continue;
        states = states ?: g_malloc0(graph->block_count);
        states[node] = IS_LARGE;
    }
    struct edge *end = graph->edges + graph->first_edges[graph->node_count];
    for (const struct edge *edge = graph->edges; states && edge < end; edge++)
        if (!edge->is_weak && edge->to_word != FAR_WORD && states[edge->to] == IS_LARGE)
            states[edge->to] = HAS_OWNER;
    for (struct edge *edge = graph->edges; states && edge < end; edge++)
        if (edge->to_word == FAR_WORD && states[edge->to] == HAS_OWNER)
            edge->is_weak = true;
}
