#include "snapshot/held.h"

#include "session/record.h"
#include "snapshot/held_rows.h"

#define MAX_ROWS 8192
/* A stack with less of a holder's bytes says nothing about it. */
#define MIN_STACK_SHARE 1000

static void take_recorded(GHashTable *rows, const struct holders *holders,
                          const struct losses *losses, const struct recorded_block *recorded)
{
    const struct graph *graph = holders->marking->graph;
    uint32_t node = recorded->backs_heap || recorded->layer == LAYER_DRIVER
                        ? NO_BLOCK
                        : graph_find(graph, recorded->address);
    /* One that is larger is the memory from which that block was taken. */
    if (node == NO_BLOCK || losses_state(losses, node) != REACHABLE ||
        recorded->size > graph_block(graph, node)->size)
        return;
    struct held_record part = held_row_of(recorded);
    part.holder = holders->by_place[holders->marking->places[node]];
    held_rows_add(rows, part);
}

static void choose_stacks(struct holders *holders, const GList *rows)
{
    g_autoptr(GHashTable) sums = held_rows_new();
    g_autofree uint64_t *most = g_new0(uint64_t, holders->all->len);
    for (unsigned count = 0; rows && count++ < MAX_ROWS; rows = rows->next) {
        struct held_record part = *(const struct held_record *)rows->data;
        while (part.holder) {
            struct holder_record *holder = &holder_at(holders, part.holder)->record;
            uint64_t bytes = held_rows_add(sums, part)->bytes;
            if (bytes > MAX(most[part.holder], holder->reached_bytes / MIN_STACK_SHARE)) {
                most[part.holder] = bytes;
                holder->ledger = part.ledger;
                holder->stack = part.stack;
            }
            part.holder = holder->parent;
        }
    }
}

void held_add_records(struct holders *holders, const struct losses *losses, GArray *records)
{
    g_autoptr(GHashTable) set = held_rows_new();
    FOR_EACH_IN (const struct recorded_block, recorded, holders->marking->graph->recorded->all)
        take_recorded(set, holders, losses, recorded);
    g_autoptr(GList) rows = held_rows_sorted(set);
    choose_stacks(holders, rows);
    for (uint32_t number = 1; number < holders->all->len; number++) {
        struct record record = {RECORD_HOLDER, .holder = holder_at(holders, number)->record};
        g_array_append_val(records, record);
    }
    unsigned count = 0;
    for (const GList *each = rows; each && count++ < MAX_ROWS; each = each->next) {
        struct record record = {RECORD_HELD, .held = *(const struct held_record *)each->data};
        g_array_append_val(records, record);
    }
}
