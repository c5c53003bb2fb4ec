#include "snapshot/graph/retained.h"

#include "snapshot/graph/large_array.h"

/* Bit 0, for depth 0, says that a block is queued. */
#define IS_QUEUED 1U

struct solver {
    const struct holders *holders;
    uint32_t *bypassed; /* by place: the depths whose holder some path to the block avoids */
    GArray *queue;      /* of places whose mask has grown */
};

/* The depths above `from`, up to and with `to`. */
static uint32_t depths_between(unsigned from, unsigned to)
{
    return (uint32_t)((UINT64_C(2) << to) - (UINT64_C(2) << from));
}

/* What a path avoids if it takes this edge, beyond what it avoided before. */
static uint32_t bypassed_by(const struct solver *solver, uint32_t from, const struct edge *edge,
                            uint32_t to)
{
    const struct holders *holders = solver->holders;
    const struct visit *visits = holders->marking->visits;
    const struct holder *source = holder_at(holders, holders->by_place[from]);
    const struct holder *target = holder_at(holders, holders->by_place[to]);
    unsigned common = MIN(source->depth, target->depth);
    while (source->path[common] != target->path[common])
        common--;
    uint32_t before = solver->bypassed[from] & depths_between(0, common);
    uint32_t skipped = depths_between(common, target->depth);
    if (visits[to].parent == from && visits[to].edge.word == edge->word)
        return before;
    /* It may be another of the references that make up the next holder. */
    if (common == source->depth && skipped & ~solver->bypassed[to] & 2U << common) {
        const struct holder_record *next = &holder_at(holders, target->path[common + 1])->record;
        if (next->step == graph_name_edge(holders->marking->graph, visits[from].edge.to,
                                          holders->shapes[from], *edge, next->reached_bytes)
                              .text)
            skipped &= ~(2U << common);
    }
    return before | skipped;
}

static void propagate(struct solver *solver, uint32_t from)
{
    const struct marking *marking = solver->holders->marking;
    FOR_EACH_EDGE (edge, marking->graph, marking->visits[from].edge.to) {
        uint32_t to = marking->places[edge->to];
        if (!to || !marking_edge_holds(marking, from, edge, to))
            continue;
        uint32_t old = solver->bypassed[to], more = bypassed_by(solver, from, edge, to) & ~old;
        if (!more)
            continue;
        solver->bypassed[to] |= more | IS_QUEUED;
        if (!(old & IS_QUEUED))
            g_array_append_val(solver->queue, to);
    }
}

static void solve(struct solver *solver)
{
    const struct marking *marking = solver->holders->marking;
    for (uint32_t node = 0; node < marking->graph->node_count; node++)
        if (marking->visits[marking->places[node]].has_other_edges)
            propagate(solver, marking->places[node]);
    while (solver->queue->len) {
        uint32_t place = g_array_index(solver->queue, uint32_t, solver->queue->len - 1);
        g_array_set_size(solver->queue, solver->queue->len - 1);
        solver->bypassed[place] &= ~IS_QUEUED;
        propagate(solver, place);
    }
}

void holders_find_retained(struct holders *holders)
{
    const struct marking *marking = holders->marking;
    FOR_EACH_IN (struct holder, holder, holders->all)
        holder->record.retained_bytes = holder->record.reached_bytes;
    if (holders->all->len == 1)
        return;
    g_autofree uint32_t *bypassed = LARGE_ARRAY(uint32_t, marking->end);
    g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    solve(&(struct solver){holders, bypassed, queue});
    for (uint32_t place = 1; place < marking->end; place++) {
        const struct holder *holder = holder_at(holders, holders->by_place[place]);
        for (uint32_t mask = bypassed[place]; mask; mask &= mask - 1)
            holder_at(holders, holder->path[__builtin_ctz(mask)])->record.retained_bytes -=
                graph_node_bytes(marking->graph, marking->visits[place].edge.to);
    }
}
