#include "snapshot/graph/marking.h"

#include "snapshot/graph/fates.h"
#include "snapshot/graph/large_array.h"

#define LOOKAHEAD 8

static void enter_by(struct marking *marking, struct edge edge, uint32_t parent)
{
    marking->places[edge.to] = marking->end;
    marking->visits[marking->end++] = (struct visit){edge, .parent = parent};
}

static void enter(struct marking *marking, uint32_t node, uint32_t parent)
{
    enter_by(marking, (struct edge){.to = node}, parent);
}

/* Each of the three loads depends on the one before, so each is asked for a step earlier. */
static inline void prefetch(const struct marking *marking, uint32_t place)
{
    const struct graph *graph = marking->graph;
    const struct visit *visit = &marking->visits[place];
    if (place + 3 * LOOKAHEAD >= marking->end)
        return;
    __builtin_prefetch(&graph->first_edges[visit[(size_t)3 * LOOKAHEAD].edge.to]);
    __builtin_prefetch(&graph->edges[graph->first_edges[visit[(size_t)2 * LOOKAHEAD].edge.to]]);
    unsigned count = 0;
    FOR_EACH_EDGE (edge, graph, visit[LOOKAHEAD].edge.to) {
        __builtin_prefetch(&marking->places[edge->to]);
        if (++count == LOOKAHEAD)
            break;
    }
}

static void search(struct marking *marking, uint32_t first, enum root_kind kind)
{
    for (uint32_t place = first; place < marking->end; place++) {
        struct visit *visit = &marking->visits[place];
        prefetch(marking, place);
        visit->first_child = marking->end;
        FOR_EACH_EDGE (edge, marking->graph, visit->edge.to) {
            if (edge->is_weak && kind != ROOT_KINDS)
                continue;
            uint32_t known = marking->places[edge->to];
            if (!known)
                enter_by(marking, *edge, place);
            else if (known >= marking->kind_starts[kind])
                visit->has_other_edges = true;
        }
    }
}

static void follow_weak_edges(struct marking *marking)
{
    const struct graph *graph = marking->graph;
    g_autofree uint8_t *fates = graph->python ? fates_find(graph, marking->places) : NULL;
    uint32_t garbage = marking->kind_starts[ROOT_KINDS] = marking->end;
    enter(marking, graph->node_count - 2, 0);
    marking->visits[garbage].first_child = marking->end;
    for (uint32_t node = 0; fates && node < graph->block_count; node++) {
        if (fates[node] == FATE_GARBAGE)
            enter(marking, node, garbage);
        else if (fates[node] == FATE_LEAKED) /* the collector's own links must not reach it */
            marking->places[node] = UINT32_MAX;
    }
    search(marking, garbage + 1, ROOT_KINDS);

    uint32_t weak = marking->end;
    enter(marking, graph->node_count - 1, 0);
    marking->visits[weak].first_child = marking->end;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (fates && !marking->places[node] && fates[node] == FATE_IMMORTAL)
            enter(marking, node, weak);
        if (!marking->places[node] || marking->places[node] > garbage)
            continue;
        FOR_EACH_EDGE (edge, graph, node)
            if (edge->is_weak && !marking->places[edge->to])
                enter(marking, edge->to, weak);
    }
    search(marking, weak + 1, ROOT_KINDS);
    for (uint32_t node = 0; fates && node < graph->block_count; node++)
        if (fates[node] == FATE_LEAKED)
            marking->places[node] = 0;
}

void marking_run(struct marking *marking, const struct graph *graph)
{
    *marking = (struct marking){
        .graph = graph,
        .visits = LARGE_ARRAY(struct visit, graph->node_count + 1),
        .end = 1,
        .places = LARGE_ARRAY(uint32_t, graph->node_count),
    };
    for (enum root_kind kind = 0; kind < ROOT_KINDS; kind++) {
        marking->kind_starts[kind] = marking->end;
        for (uint32_t node = graph->block_count; node < graph->node_count; node++)
            if (graph_root(graph, node)->kind == kind)
                enter(marking, node, 0);
        search(marking, marking->kind_starts[kind], kind);
    }
    follow_weak_edges(marking);
}

void marking_clear(struct marking *marking)
{
    g_clear_pointer(&marking->visits, g_free);
    g_clear_pointer(&marking->places, g_free);
}

bool marking_edge_holds(const struct marking *marking, uint32_t from, const struct edge *edge,
                        uint32_t to)
{
    enum root_kind kind = ROOT_KINDS;
    while (marking->kind_starts[kind] > from)
        kind--;
    if (to < marking->kind_starts[kind] || (edge->is_weak && kind != ROOT_KINDS))
        return false;
    /* Each function points to its module's variables, and lives no longer for that. */
    return kind != ROOT_PYTHON_MODULE || marking->visits[marking->visits[to].parent].parent;
}
