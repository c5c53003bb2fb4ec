#include "snapshot/graph/fates.h"

#include "snapshot/graph/large_array.h"

uint8_t *fates_find(const struct graph *graph, const uint32_t *places)
{
    g_autofree uint32_t *references = LARGE_ARRAY(uint32_t, graph->block_count);
    for (uint32_t node = 0; node < graph->block_count; node++)
        if (!places[node])
            FOR_EACH_EDGE (edge, graph, node)
                if (!edge->is_weak && !places[edge->to])
                    references[edge->to]++;

    uint8_t *fates = LARGE_ARRAY(uint8_t, graph->block_count);
    g_autoptr(GArray) leaked = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t node = 0; node < graph->block_count; node++) {
        if (places[node])
            continue;
        fates[node] = python_fate_of(graph->python, graph_block(graph, node), references[node]);
        if (fates[node] == FATE_LEAKED)
            g_array_append_val(leaked, node);
    }
    for (guint i = 0; i < leaked->len; i++) {
        uint32_t node = g_array_index(leaked, uint32_t, i);
        FOR_EACH_EDGE (edge, graph, node) {
            uint8_t *fate = &fates[edge->to];
            if (edge->is_weak || places[edge->to] || *fate == FATE_LEAKED || *fate == FATE_IMMORTAL)
                continue;
            *fate = FATE_LEAKED;
            g_array_append_vals(leaked, &(uint32_t){edge->to}, 1);
        }
    }
    return fates;
}
