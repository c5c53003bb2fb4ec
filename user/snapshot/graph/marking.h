/*
 * Which blocks can be reached, and the best path to each: the shortest from the best kind of root.
 * A node's *place* is its index in the order of that search, so its children have adjacent places.
 */
#pragma once

#include "snapshot/graph/graph.h"

/* The graph's last two roots: of Python's unreachable cycles, and of what only weak pointers reach.
 */
#define GARBAGE_ROOT ((struct root){.kind = ROOT_KINDS, .name = "[uncollected garbage]"})
#define WEAK_ROOT ((struct root){.kind = ROOT_KINDS, .name = "[weakly referenced]"})

struct visit {
    struct edge edge; /* by which it was entered; of a root, only `to` */
    uint32_t first_child;
    uint32_t parent : 31;         /* a place; 0 for a root */
    uint32_t has_other_edges : 1; /* to blocks that another path entered first */
};

struct marking {
    const struct graph *graph;
    struct visit *visits;                 /* by place, from 1 */
    uint32_t end;                         /* of the places */
    uint32_t *places;                     /* by node; 0 if it was not reached */
    uint32_t kind_starts[ROOT_KINDS + 1]; /* the first place that each kind of root reached */
};

void marking_run(struct marking *marking, const struct graph *graph);
void marking_clear(struct marking *marking);

/* Whether an edge of the node at `from` is one of those that hold the block at `to`. */
bool marking_edge_holds(const struct marking *marking, uint32_t from, const struct edge *edge,
                        uint32_t to);

#define FOR_EACH_CHILD(child, marking, place)                   \
    for (uint32_t child = (marking)->visits[place].first_child; \
         (child) < (marking)->end && (marking)->visits[child].parent == (place); (child)++)
