#include "snapshot/held.h"

#include <math.h>

#include "base/numbers.h"
#include "session/record.h"

/* The smallest rows beyond these are left out if reachable, and merged if lost. */
#define MAX_REACHABLE_ROWS 8192
#define MAX_UNRECORDED_SIZES 256
/* A stack with less of a holder's bytes says nothing about it. */
#define MIN_STACK_SHARE 1000

/* Lost blocks of one usable size and state, which the samples among them stand for. */
struct size_class {
    uint64_t unrecorded; /* those that are in no row yet */
    double expected;     /* how many of those the samples stand for */
};

struct lost_sample {
    struct held_record *row;
    uint64_t class, size;
    double expected;
};

struct tally {
    struct holders *holders;
    const struct marking *marking;
    GHashTable *rows;            /* a set of struct held_record */
    struct address_map *classes; /* struct size_class, by class_of() */
    GArray *samples;
    uint8_t *is_listed; /* by block; NULL if none is lost */
};

static guint hash_row(const void *pointer)
{
    const struct held_record *row = pointer;
    return hash_more(hash_more(row->size, (uint64_t)row->ledger << 32 | row->stack),
                     (uint64_t)row->holder << 2 | row->state) >>
           32;
}

static gboolean rows_are_alike(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return a->ledger == b->ledger && a->stack == b->stack && a->holder == b->holder &&
           a->state == b->state && a->size == b->size;
}

static struct held_record *add_to(GHashTable *rows, struct held_record part)
{
    struct held_record *row = g_hash_table_lookup(rows, &part);
    if (!row) {
        g_hash_table_add(rows, row = g_memdup2(&part, sizeof part));
        return row;
    }
    row->count += part.count;
    row->bytes += part.bytes;
    row->is_estimated |= part.is_estimated;
    return row;
}

static uint64_t class_of(const struct tally *tally, uint32_t node)
{
    return (uint64_t)graph_block(tally->marking->graph, node)->size << 2 |
           marking_state(tally->marking, node);
}

static struct size_class *class_at(struct tally *tally, uint64_t key)
{
    bool added;
    struct size_class *class = address_map_insert(tally->classes, key, &added);
    if (added)
        *class = (struct size_class){0};
    return class;
}

static void take_recorded(struct tally *tally, const struct recorded_block *recorded)
{
    const struct graph *graph = tally->marking->graph;
    uint32_t node = recorded->backs_heap || recorded->layer == LAYER_DRIVER
                        ? NO_BLOCK
                        : graph_find(graph, recorded->address);
    if (node == NO_BLOCK)
        return;
    const struct heap_block *block = graph_block(graph, node);
    double blocks = (double)recorded->weight / (double)MAX(recorded->size, 1);
    struct held_record part = {
        .ledger = recorded->ledger,
        .stack = recorded->stack,
        .state = marking_state(tally->marking, node),
        .holder = tally->holders->by_place[tally->marking->places[node]],
        .is_estimated = recorded->weight > recorded->size,
        .count = MAX(llround(blocks), 1),
        .bytes = recorded->weight,
    };
    if (part.state == REACHABLE) {
        if (recorded->size <= block->size)
            add_to(tally->rows, part);
        return;
    }
    if (tally->is_listed[node] || block->address != (recorded->address & POINTER_MASK) ||
        !(block_is_on_heap(block) ? recorded->layer == LAYER_HEAP : recorded->is_on_device))
        return;
    tally->is_listed[node] = true;
    if (!part.is_estimated || block->origin == ORIGIN_RECORDED) {
        add_to(tally->rows, part);
        return;
    }
    part.count = 1;
    part.bytes = recorded->size;
    part.is_estimated = false;
    struct lost_sample sample = {add_to(tally->rows, part), class_of(tally, node), recorded->size,
                                 blocks - 1};
    class_at(tally, sample.class)->expected += sample.expected;
    g_array_append_val(tally->samples, sample);
}

/* The walker has counted them, so the samples only tell how they divide among the stacks. */
static void share_out_unrecorded(struct tally *tally)
{
    bool is_from_start = tally->marking->graph->recorded->is_from_start;
    FOR_EACH_IN (const struct lost_sample, sample, tally->samples) {
        struct size_class *class = class_at(tally, sample->class);
        double share =
            (double)class->unrecorded * sample->expected / MAX(class->expected, sample->expected);
        /* After an attach, the others may be older than the recording. */
        uint64_t count = llround(is_from_start ? share : MIN(share, sample->expected));
        count = MIN(count, class->unrecorded);
        class->unrecorded -= count;
        class->expected -= sample->expected;
        sample->row->count += count;
        sample->row->bytes += count * sample->size;
        sample->row->is_estimated |= count > 0;
    }
}

static void take_unrecorded(struct tally *tally)
{
    const struct graph *graph = tally->marking->graph;
    for (uint32_t node = 0; tally->is_listed && node < graph->block_count; node++)
        if (marking_state(tally->marking, node) != REACHABLE && !tally->is_listed[node])
            class_at(tally, class_of(tally, node))->unrecorded++;
    share_out_unrecorded(tally);
    size_t position = 0;
    uint64_t key;
    for (struct size_class *class; (class = address_map_next(tally->classes, &position, &key));)
        if (class->unrecorded)
            add_to(tally->rows, (struct held_record){.state = key % 4,
                                                     .size = key >> 2,
                                                     .count = class->unrecorded,
                                                     .bytes = class->unrecorded * (key >> 2)});
}

static int compare_rows(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes)
               ?: COMPARE(a->stack, b->stack)
               ?: COMPARE(a->ledger, b->ledger)
               ?: COMPARE(a->holder, b->holder)
               ?: COMPARE(a->size, b->size) ?: COMPARE(a->state, b->state);
}

static void choose_stacks(struct holders *holders, const GList *rows)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(hash_row, rows_are_alike, g_free, NULL);
    g_autofree uint64_t *most = g_new0(uint64_t, holders->all->len);
    for (unsigned count = 0; rows && count++ < MAX_REACHABLE_ROWS; rows = rows->next) {
        struct held_record part = *(const struct held_record *)rows->data;
        while (part.holder) {
            struct holder_record *holder = &holder_at(holders, part.holder)->record;
            uint64_t bytes = add_to(sums, part)->bytes;
            if (bytes > MAX(most[part.holder], holder->reached_bytes / MIN_STACK_SHARE)) {
                most[part.holder] = bytes;
                holder->ledger = part.ledger;
                holder->stack = part.stack;
            }
            part.holder = holder->parent;
        }
    }
}

static void append_rows(const GList *rows, GArray *records)
{
    unsigned reachable = 0, sizes = 0;
    struct held_record rest[] = {{.state = LOST_DIRECTLY}, {.state = LOST_INDIRECTLY}};
    for (; rows; rows = rows->next) {
        const struct held_record *row = rows->data;
        if (!row->ledger && ++sizes > MAX_UNRECORDED_SIZES) {
            rest[row->state == LOST_INDIRECTLY].count += row->count;
            rest[row->state == LOST_INDIRECTLY].bytes += row->bytes;
        } else if (row->state != REACHABLE || ++reachable <= MAX_REACHABLE_ROWS) {
            g_array_append_vals(records, &(struct record){RECORD_HELD, .held = *row}, 1);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rest); i++)
        if (rest[i].count)
            g_array_append_vals(records, &(struct record){RECORD_HELD, .held = rest[i]}, 1);
}

void held_add_records(struct holders *holders, GArray *records)
{
    const struct marking *marking = holders->marking;
    g_autoptr(GHashTable) set = g_hash_table_new_full(hash_row, rows_are_alike, g_free, NULL);
    OWNED(address_map) *classes = address_map_new(sizeof(struct size_class));
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct lost_sample));
    g_autofree uint8_t *is_listed = marking->states ? g_malloc0(marking->graph->block_count) : NULL;
    struct tally tally = {holders, marking, set, classes, samples, is_listed};
    FOR_EACH_IN (const struct recorded_block, recorded, marking->graph->recorded->all)
        take_recorded(&tally, recorded);
    take_unrecorded(&tally);

    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(set), compare_rows);
    choose_stacks(holders, rows);
    for (uint32_t number = 1; number < holders->all->len; number++)
        g_array_append_vals(
            records, &(struct record){RECORD_HOLDER, .holder = holder_at(holders, number)->record},
            1);
    append_rows(rows, records);
}
