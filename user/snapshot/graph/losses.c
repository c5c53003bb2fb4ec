#include "snapshot/graph/losses.h"

/* A mapping may be found again without a pointer. */
static bool can_be_lost(const struct marking *marking, uint32_t node)
{
    return !marking->places[node] && graph_block(marking->graph, node)->origin != ORIGIN_MAPPING;
}

/* The program seldom writes a block's last word, which keeps what the memory held before. */
static bool may_be_leftover(const struct graph *graph, uint32_t node, const struct edge *edge)
{
    return edge->to_word == FAR_WORD &&
           UINT64_C(8) * edge->word + 8 >= graph_block(graph, node)->size;
}

/* A cause may since have been found to be lost indirectly itself. */
static uint32_t settle_cause(struct losses *losses, uint32_t block)
{
    uint32_t cause = block;
    while (losses_cause(losses, cause) != cause)
        cause = losses_cause(losses, cause);
    while (block != cause) {
        uint32_t next = losses_cause(losses, block);
        losses->causes[block] = cause + 1;
        block = next;
    }
    return cause;
}

static void claim_descendants(struct losses *losses, const struct marking *marking, uint32_t first,
                              GArray *stack)
{
    const struct graph *graph = marking->graph;
    uint32_t largest = first; /* of the blocks that are known to be on a cycle with it */
    losses->causes[first] = first + 1;
    g_array_append_val(stack, first);
    while (stack->len) {
        uint32_t node = g_array_index(stack, uint32_t, stack->len - 1);
        g_array_set_size(stack, stack->len - 1);
        FOR_EACH_EDGE (edge, graph, node) {
            uint32_t to = edge->to;
            if (edge->is_weak || may_be_leftover(graph, node, edge))
                continue;
            if (to == first && graph_node_bytes(graph, node) > graph_node_bytes(graph, largest))
                largest = node;
            if (to == first || !can_be_lost(marking, to) ||
                losses_state(losses, to) == LOST_INDIRECTLY)
                continue;
            if (!losses->causes[to])
                g_array_append_val(stack, to);
            losses->causes[to] = first + 1;
        }
    }
    losses->causes[first] = losses->causes[largest] = largest + 1;
}

void losses_find(struct losses *losses, const struct marking *marking)
{
    const struct graph *graph = marking->graph;
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t node = 0; node < graph->block_count; node++) {
        if (!can_be_lost(marking, node) || losses_state(losses, node) != REACHABLE)
            continue;
        if (!losses->causes) {
            losses->causes = g_new0(uint32_t, graph->block_count);
            losses->indirect_bytes = address_map_new(sizeof(uint64_t));
        }
        claim_descendants(losses, marking, node, stack);
    }
    for (uint32_t node = 0; losses->causes && node < graph->block_count; node++) {
        if (losses_state(losses, node) != LOST_INDIRECTLY)
            continue;
        bool added;
        uint64_t *bytes =
            address_map_insert(losses->indirect_bytes, settle_cause(losses, node), &added);
        *bytes = (added ? 0 : *bytes) + graph_node_bytes(graph, node);
    }
}

void losses_clear(struct losses *losses)
{
    g_clear_pointer(&losses->causes, g_free);
    g_clear_pointer(&losses->indirect_bytes, address_map_free);
}

uint64_t losses_indirect_bytes(const struct losses *losses, uint32_t block)
{
    const uint64_t *bytes = losses->causes ? address_map_find(losses->indirect_bytes, block) : NULL;
    return bytes ? *bytes : 0;
}
