#include "snapshot/lost.h"

#include <math.h>

#include "session/record.h"
#include "snapshot/held_rows.h"

/* The smallest rows beyond these are merged. */
#define MAX_UNRECORDED_ROWS 256

struct sample {
    struct held_record *row, *unrecorded;
    uint64_t size;
    double expected; /* how many other blocks it stands for */
};

/* The samples of one usable size, state and cause. */
struct sample_class {
    double expected;
    const struct recorded_block *heaviest;
};

struct tally {
    const struct graph *graph;
    const struct losses *losses;
    struct address_map *recorded; /* const struct recorded_block *, by lost block */
    GHashTable *rows;
    struct address_map *classes; /* struct sample_class, by the row of the unrecorded blocks */
    GArray *samples;
};

/* A tensor, say, may be in the pool layer and the heap layer. */
static void find_recorded(struct tally *tally)
{
    FOR_EACH_IN (const struct recorded_block, recorded, tally->graph->recorded->all) {
        uint32_t node = graph_find(tally->graph, recorded->address);
        if (node == NO_BLOCK || losses_state(tally->losses, node) == REACHABLE)
            continue;
        const struct heap_block *block = graph_block(tally->graph, node);
        bool added;
        if (block->address == (recorded->address & POINTER_MASK) &&
            (block_is_on_heap(block) ? recorded->layer == LAYER_HEAP
                                     : recorded->is_on_device && !recorded->is_runtimes))
            *(const struct recorded_block **)address_map_insert(tally->recorded, node, &added) =
                recorded;
    }
}

static const struct recorded_block *recorded_of(const struct tally *tally, uint32_t node)
{
    const struct recorded_block **found = address_map_find(tally->recorded, node);
    return found ? *found : NULL;
}

static struct sample_class *class_of(const struct tally *tally, const struct held_record *row)
{
    bool added;
    struct sample_class *class = address_map_insert(tally->classes, (uintptr_t)row, &added);
    if (added)
        *class = (struct sample_class){0};
    return class;
}

/* The key of the row that has the block if it is not recorded. */
static struct held_record unrecorded_key(const struct tally *tally, uint32_t node)
{
    struct held_record key = {.state = losses_state(tally->losses, node),
                              .size = graph_block(tally->graph, node)->size};
    if (key.state == LOST_DIRECTLY)
        return key;
    uint32_t cause = losses_cause(tally->losses, node);
    const struct recorded_block *recorded = recorded_of(tally, cause);
    if (!recorded) {
        struct held_record its_key = {.state = LOST_DIRECTLY,
                                      .size = graph_block(tally->graph, cause)->size};
        recorded = class_of(tally, g_hash_table_lookup(tally->rows, &its_key))->heaviest;
    }
    key.cause_ledger = recorded ? recorded->ledger : 0;
    key.cause_stack = recorded ? recorded->stack : 0;
    return key;
}

static void take_block(struct tally *tally, uint32_t node)
{
    const struct recorded_block *recorded = recorded_of(tally, node);
    struct held_record key = unrecorded_key(tally, node);
    if (!recorded) {
        key.count = 1;
        key.bytes = key.size;
        held_rows_add(tally->rows, key);
        return;
    }
    struct held_record part = held_row_of(recorded);
    part.state = key.state;
    part.cause_ledger = key.cause_ledger;
    part.cause_stack = key.cause_stack;
    if (!part.is_estimated || graph_block(tally->graph, node)->origin == ORIGIN_RECORDED) {
        held_rows_add(tally->rows, part);
        return;
    }
    part.count = 1;
    part.bytes = recorded->size;
    part.is_estimated = false;
    struct sample sample = {held_rows_add(tally->rows, part), held_rows_add(tally->rows, key),
                            recorded->size,
                            (double)recorded->weight / (double)MAX(recorded->size, 1) - 1};
    struct sample_class *class = class_of(tally, sample.unrecorded);
    class->expected += sample.expected;
    if (!class->heaviest || recorded->weight > class->heaviest->weight)
        class->heaviest = recorded;
    g_array_append_val(tally->samples, sample);
}

static void share_out_unrecorded(struct tally *tally)
{
    FOR_EACH_IN (const struct sample, sample, tally->samples) {
        struct sample_class *class = class_of(tally, sample->unrecorded);
        double share = (double)sample->unrecorded->count * sample->expected /
                       MAX(class->expected, sample->expected);
        /* After an attach, the others may be older than the recording. */
        if (!tally->graph->recorded->is_from_start)
            share = MIN(share, sample->expected);
        uint64_t count = MIN((uint64_t)llround(share), sample->unrecorded->count);
        class->expected -= sample->expected;
        sample->unrecorded->count -= count;
        sample->unrecorded->bytes -= count * sample->unrecorded->size;
        sample->row->count += count;
        sample->row->bytes += count * sample->size;
        sample->row->is_estimated |= count > 0;
    }
}

static void append_row(GArray *records, const struct held_record *row)
{
    if (row->count)
        g_array_append_vals(records, &(struct record){RECORD_HELD, .held = *row}, 1);
}

static void append_rows(GArray *records, GHashTable *set, bool is_forked)
{
    g_autoptr(GList) rows = held_rows_sorted(set);
    struct held_record rest[] = {{.state = LOST_DIRECTLY}, {.state = LOST_INDIRECTLY}};
    unsigned unrecorded = 0;
    for (const GList *each = rows; each; each = each->next) {
        const struct held_record *row = each->data;
        if (is_forked && !row->ledger)
            continue;
        if (row->ledger || ++unrecorded <= MAX_UNRECORDED_ROWS) {
            append_row(records, row);
        } else {
            rest[row->state == LOST_INDIRECTLY].count += row->count;
            rest[row->state == LOST_INDIRECTLY].bytes += row->bytes;
        }
    }
    append_row(records, &rest[0]);
    append_row(records, &rest[1]);
}

void lost_add_records(const struct graph *graph, const struct losses *losses, GArray *records)
{
    if (!losses->causes)
        return;
    OWNED(address_map) *recorded = address_map_new(sizeof(void *));
    OWNED(address_map) *classes = address_map_new(sizeof(struct sample_class));
    g_autoptr(GHashTable) rows = held_rows_new();
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    struct tally tally = {graph, losses, recorded, rows, classes, samples};
    find_recorded(&tally);
    for (enum reachability state = LOST_DIRECTLY; state <= LOST_INDIRECTLY; state++)
        for (uint32_t node = 0; node < graph->block_count; node++)
            if (losses_state(losses, node) == state)
                take_block(&tally, node);
    share_out_unrecorded(&tally);
    append_rows(records, rows, graph->recorded->is_forked);
}
