#include "snapshot/held_rows.h"

#include <math.h>

#include "base/numbers.h"

static guint hash_row(const void *pointer)
{
    const struct held_record *row = pointer;
    return hash_more(
               hash_more(row->size << 2 | row->state, (uint64_t)row->ledger << 32 | row->stack),
               (uint64_t)row->holder << 32 | row->cause_stack) >>
           32;
}

static int compare_keys(const struct held_record *a, const struct held_record *b)
{
    return COMPARE(a->stack, b->stack) ?: COMPARE(a->ledger, b->ledger) ?: COMPARE(a->holder, b->holder)
        ?: COMPARE(a->size, b->size) ?: COMPARE(a->state, b->state)
        ?: COMPARE(a->cause_stack, b->cause_stack) ?: COMPARE(a->cause_ledger, b->cause_ledger);
}

static gboolean are_alike(const void *left, const void *right)
{
    return !compare_keys(left, right);
}

GHashTable *held_rows_new(void)
{
    return g_hash_table_new_full(hash_row, are_alike, g_free, NULL);
}

struct held_record *held_rows_add(GHashTable *rows, struct held_record part)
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

static int compare_rows(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: compare_keys(a, b);
}

GList *held_rows_sorted(GHashTable *rows)
{
    return g_list_sort(g_hash_table_get_keys(rows), compare_rows);
}

struct held_record held_row_of(const struct recorded_block *recorded)
{
    return (struct held_record){
        .ledger = recorded->ledger,
        .stack = recorded->stack,
        .is_estimated = recorded->weight > recorded->size,
        .count = MAX(llround((double)recorded->weight / (double)MAX(recorded->size, 1)), 1),
        .bytes = recorded->weight,
    };
}
