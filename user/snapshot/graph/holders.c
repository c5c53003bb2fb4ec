#include "snapshot/graph/holders.h"

#include "base/numbers.h"
#include "snapshot/graph/large_array.h"

#define MAX_HOLDERS 4000
#define MIN_HOLDER_BYTES (4 * KIB)
/* A holder must also reach this part of the heap, in which no block counts for more than below. */
#define MIN_HOLDER_SHARE 2000
#define MAX_COUNTED_BLOCK (64 * KIB)
#define MIN_RECORDED_TOTAL (16 * MIB)
#define UNASSIGNED UINT16_MAX
#define LOOKAHEAD 16

/* Blocks that may become a holder. They are linked through `next`. */
struct group {
    uint32_t head, tail;
    uint64_t weight, count;
    uint64_t last_reference; /* its place and offset, so that each is counted once */
    uint32_t parent;
    const char *step;
    const char *type; /* the leader of a majority vote by weight */
    uint64_t votes;
    bool is_repetition;
};

struct search {
    struct holders *holders;
    const struct marking *marking;
    uint64_t *weights; /* by place: of all that its path leads to */
    uint32_t *next;    /* by place */
    uint64_t min_weight;
    GSequence *waiting; /* struct group, the heaviest last */
    GHashTable *groups; /* by step, under the holder that is being expanded */
    struct group *latest;
};

/*
 * After an attach, the few recorded blocks are those that findings are about. They then weigh up to
 * as much together as the whole heap.
 */
static void weigh_recorded(struct search *search, uint64_t heap_bytes)
{
    const struct graph *graph = search->marking->graph;
    uint64_t total = 0;
    FOR_EACH_IN (const struct recorded_block, block, graph->recorded->all)
        total += block->layer == LAYER_HEAP ? MIN(block->weight, MAX_COUNTED_BLOCK) : 0;
    uint64_t factor = heap_bytes / MAX(total, MIN_RECORDED_TOTAL);
    if (graph->recorded->is_from_start || !factor)
        return;
    FOR_EACH_IN (const struct recorded_block, block, graph->recorded->all) {
        uint32_t node = block->layer == LAYER_HEAP ? graph_find(graph, block->address) : NO_BLOCK;
        if (node != NO_BLOCK)
            search->weights[search->marking->places[node]] +=
                factor * MIN(block->weight, MAX_COUNTED_BLOCK);
    }
}

static void weigh(struct search *search)
{
    const struct marking *marking = search->marking;
    uint64_t total = 0;
    for (uint32_t node = 0; node < marking->graph->block_count; node++) {
        uint64_t bytes = graph_node_bytes(marking->graph, node);
        search->weights[marking->places[node]] = bytes;
        total += MIN(bytes, MAX_COUNTED_BLOCK);
    }
    search->min_weight = MAX(MIN_HOLDER_BYTES, total / MIN_HOLDER_SHARE);
    weigh_recorded(search, total);
    for (uint32_t place = marking->end - 1; place; place--)
        search->weights[marking->visits[place].parent] += search->weights[place];
}

static void append(struct search *search, struct group *group, uint32_t place)
{
    *(group->head ? &search->next[group->tail] : &group->head) = place;
    group->tail = place;
}

/* As in a linked list or a tree, which are then one step. */
static bool repeats_ancestor(const struct holders *holders, uint32_t number, const char *step,
                             const char *type)
{
    for (; number; number = holder_at(holders, number)->record.parent) {
        const struct holder_record *ancestor = &holder_at(holders, number)->record;
        if (ancestor->step == step && g_str_equal(ancestor->type, type))
            return true;
    }
    return false;
}

static struct group *group_for(struct search *search, uint32_t parent, const char *step,
                               const char *type)
{
    struct group *group = search->latest && search->latest->step == step
                              ? search->latest
                              : g_hash_table_lookup(search->groups, step);
    if (!group) {
        group = g_new(struct group, 1);
        *group = (struct group){
            .parent = parent,
            .step = step,
            .type = type,
            .is_repetition = repeats_ancestor(search->holders, parent, step, type),
        };
        g_hash_table_insert(search->groups, (void *)step, group);
    }
    return search->latest = group;
}

static void vote(struct group *group, const char *type, uint64_t weight)
{
    if (type != group->type && weight > group->votes) {
        group->type = type;
        group->votes = weight - group->votes;
    } else {
        group->votes += type == group->type ? weight : -weight;
    }
}

/* Puts the block at `child` with its parent in `own`, or into the group of its step. */
static void place_child(struct search *search, uint32_t number, struct group *own, uint32_t child)
{
    const struct marking *marking = search->marking;
    const struct graph *graph = marking->graph;
    const struct visit *visit = &marking->visits[child];
    uint32_t *shapes = search->holders->shapes;
    if (child + LOOKAHEAD < marking->end && visit[LOOKAHEAD].parent)
        __builtin_prefetch(graph_block(graph, visit[LOOKAHEAD].edge.to));
    const struct visit *parent = &marking->visits[visit->parent];
    struct path_step step =
        graph_name_edge(graph, parent->edge.to, shapes[visit->parent], visit->edge,
                        search->weights[parent->parent ? child : visit->parent]);
    struct heap_block *block = graph_block(graph, visit->edge.to);
    shapes[child] = step.shape;
    if (step.type && !block->type)
        block->type = step.type;

    const char *type = !step.text ? NULL : step.label ?: heap_type(graph->heap, block->type)->name;
    struct group *group = step.text ? group_for(search, number, step.text, type ?: "") : NULL;
    if (!group || group->is_repetition) {
        append(search, own, child);
        return;
    }
    append(search, group, child);
    group->weight += search->weights[child];
    uint64_t reference =
        ((uint64_t)visit->parent << 32) + UINT64_C(8) * visit->edge.word - step.inner_offset;
    group->count += reference != group->last_reference;
    group->last_reference = reference;
    vote(group, type ?: "", search->weights[child]);
}

static int compare_groups(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    const struct group *a = left, *b = right;
    return COMPARE(a->weight, b->weight) ?: COMPARE(b->head, a->head);
}

static void expand(struct search *search, uint32_t number, struct group *own)
{
    const struct marking *marking = search->marking;
    bool is_deepest = holder_at(search->holders, number)->depth == MAX_HOLDER_DEPTH;
    for (uint32_t place = own->head; place; place = search->next[place]) {
        search->holders->by_place[place] = number;
        if (place + LOOKAHEAD < marking->end && marking->visits[place + LOOKAHEAD].parent)
            __builtin_prefetch(
                graph_block(marking->graph, marking->visits[place + LOOKAHEAD].edge.to));
        if (!is_deepest)
            FOR_EACH_CHILD (child, marking, place)
                place_child(search, number, own, child);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, search->groups);
    for (struct group *group; g_hash_table_iter_next(&iterator, NULL, (void **)&group);) {
        if (group->weight >= search->min_weight) {
            g_sequence_insert_sorted(search->waiting, group, compare_groups, NULL);
            g_hash_table_iter_steal(&iterator);
        }
    }
    g_hash_table_remove_all(search->groups);
    search->latest = NULL;
}

static uint32_t add_holder(struct holders *holders, const struct group *group)
{
    struct holder holder = *holder_at(holders, group->parent);
    holder.record = (struct holder_record){
        .parent = group->parent,
        .step = group->step,
        .type = g_intern_string(group->type),
        .count = group->count,
    };
    holder.path[++holder.depth] = holders->all->len;
    g_array_append_val(holders->all, holder);
    return holders->all->len - 1;
}

static void name_holders(struct search *search)
{
    const struct marking *marking = search->marking;
    struct group roots = {0};
    for (uint32_t node = marking->graph->block_count; node < marking->graph->node_count; node++)
        if (search->weights[marking->places[node]] >= MIN_HOLDER_BYTES)
            append(search, &roots, marking->places[node]);
    expand(search, 0, &roots);
    while (!g_sequence_is_empty(search->waiting) && search->holders->all->len <= MAX_HOLDERS) {
        GSequenceIter *heaviest = g_sequence_iter_prev(g_sequence_get_end_iter(search->waiting));
        struct group group = *(struct group *)g_sequence_get(heaviest);
        g_sequence_remove(heaviest);
        expand(search, add_holder(search->holders, &group), &group);
    }
}

static void add_up(struct holders *holders)
{
    const struct marking *marking = holders->marking;
    holders->by_place[0] = 0;
    for (uint32_t place = 1; place < marking->end; place++)
        if (holders->by_place[place] == UNASSIGNED)
            holders->by_place[place] = holders->by_place[marking->visits[place].parent];
    for (uint32_t node = 0; node < marking->graph->block_count; node++) {
        struct holder *holder = holder_at(holders, holders->by_place[marking->places[node]]);
        holder->record.reached_blocks++;
        holder->record.reached_bytes += graph_node_bytes(marking->graph, node);
    }
    for (uint32_t number = holders->all->len - 1; number; number--) {
        const struct holder_record *own = &holder_at(holders, number)->record;
        holder_at(holders, own->parent)->record.reached_blocks += own->reached_blocks;
        holder_at(holders, own->parent)->record.reached_bytes += own->reached_bytes;
    }
}

void holders_find(struct holders *holders, const struct marking *marking)
{
    *holders = (struct holders){
        .marking = marking,
        .all = g_array_new(FALSE, TRUE, sizeof(struct holder)),
        .by_place = LARGE_ARRAY(uint16_t, marking->end),
        .shapes = LARGE_ARRAY(uint32_t, marking->end),
    };
    g_array_set_size(holders->all, 1);
    memset(holders->by_place, UINT8_MAX, marking->end * sizeof *holders->by_place);
    struct search search = {
        .holders = holders,
        .marking = marking,
        .weights = LARGE_ARRAY(uint64_t, marking->end),
        .next = LARGE_ARRAY(uint32_t, marking->end),
        .waiting = g_sequence_new(g_free),
        .groups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    weigh(&search);
    name_holders(&search);
    g_free(search.weights);
    g_free(search.next);
    g_sequence_free(search.waiting);
    g_hash_table_unref(search.groups);
    add_up(holders);
}

void holders_clear(struct holders *holders)
{
    g_clear_pointer(&holders->all, g_array_unref);
    g_clear_pointer(&holders->by_place, g_free);
    g_clear_pointer(&holders->shapes, g_free);
}
