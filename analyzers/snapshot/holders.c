/* HOLDERS */
#include "analyzers/snapshot/holders.h"

#include <string.h>

char *holder_path(const struct heap_snapshot *snapshot, uint32_t number)
{
    GString *path = g_string_new(NULL);
    for (; number; number = HOLDER_AT(snapshot, number)->record.parent)
        g_string_prepend(path, HOLDER_AT(snapshot, number)->record.step);
    return g_string_free(path, FALSE);
}

size_t length_without_elements(const char *text)
{
    size_t length = strlen(text);
    for (;;) {
        if (length >= 3 && !strncmp(text + length - 3, "[i]", 3))
            length -= 3;
        else if (length >= 5 && !strncmp(text + length - 5, "[key]", 5))
            length -= 5;
        else
            return length;
    }
}

uint64_t holder_fan_out(const struct heap_snapshot *snapshot, uint32_t number)
{
    const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
    uint64_t each = holder->count / MAX(HOLDER_AT(snapshot, holder->parent)->record.count, 1);
    bool is_indexed = length_without_elements(holder->step) < strlen(holder->step);
    return is_indexed || each >= MANY_ELEMENTS ? MAX(each, 1) : 1;
}

/* The child that has nearly all of a holder's bytes; or 0. */
static uint32_t heir_of(const struct heap_snapshot *snapshot, uint32_t number)
{
    const struct holder *holder = HOLDER_AT(snapshot, number);
    uint64_t bytes = holder->record.reached_bytes;
    return number && HOLDER_AT(snapshot, holder->largest_child)->record.reached_bytes >=
                         bytes - bytes / 10
               ? holder->largest_child
               : 0;
}

/* Whether it stands for the many elements that make up its parent's bytes. */
static bool fans_out(const struct heap_snapshot *snapshot, uint32_t number)
{
    const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
    return number && heir_of(snapshot, holder->parent) == number &&
           holder_fan_out(snapshot, number) > 1;
}

static bool is_worth_showing(const struct heap_snapshot *snapshot, uint32_t number)
{
    uint32_t heir = heir_of(snapshot, number);
    if (fans_out(snapshot, number) || heir)
        return fans_out(snapshot, number) || fans_out(snapshot, heir);
    for (uint32_t parent;
         heir_of(snapshot, parent = HOLDER_AT(snapshot, number)->record.parent) == number;
         number = parent)
        if (fans_out(snapshot, number))
            return false;
    return true;
}

static int compare_reached(const void *left, const void *right, void *snapshot)
{
    const struct heap_snapshot *of = snapshot;
    return COMPARE(HOLDER_AT(of, *(const uint32_t *)right)->record.reached_bytes,
                   HOLDER_AT(of, *(const uint32_t *)left)->record.reached_bytes);
}

static int compare_retained(const void *left, const void *right, void *snapshot)
{
    const struct heap_snapshot *of = snapshot;
    return COMPARE(HOLDER_AT(of, *(const uint32_t *)right)->record.retained_bytes,
                   HOLDER_AT(of, *(const uint32_t *)left)->record.retained_bytes);
}

GArray *holders_worth_showing(const struct heap_snapshot *snapshot)
{
    GArray *numbers = SLOTS_NEW(uint32_t);
    for (uint32_t number = 1; number < snapshot->holders->len; number++)
        if (is_worth_showing(snapshot, number))
            g_array_append_val(numbers, number);
    g_array_sort_with_data(numbers, compare_reached, (void *)snapshot);
    return numbers;
}

static void put_holder(struct analysis *analysis, struct table *table,
                       const struct heap_snapshot *snapshot, uint32_t number)
{
    const struct holder_record *holder = &HOLDER_AT(snapshot, number)->record;
    g_autofree char *path = holder_path(snapshot, number);
    OWNED_STACK printed = {0};
    if (holder->ledger)
        call_stacks_print_in(analysis->stacks,
                             replay_ledger(analysis->replay, holder->ledger)->layer, holder->stack,
                             &printed);
    table_put_number(table, catalog_image(&analysis->replay->catalog, snapshot->head.image)->pid);
    table_put_texts(table, path, holder->type);
    table_put_numbers(table, holder->count, holder->retained_bytes);
    table_put_texts(table, printed.function, printed.source);
    table_put_number(table, holder->reached_bytes);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    if (!analysis->heap_snapshots->all->len)
        return;
    struct table *table = tables_add(analysis->tables, "HOLDERS", "PID", "PATH", "TYPE", "COUNT",
                                     "RETAINED BYTES", "FUNCTION", "SOURCE", "REACHED BYTES");
    for (uint32_t image = 1; image < analysis->replay->catalog.images->len; image++) {
        const struct heap_snapshot *snapshot = snapshot_in_use(analysis, image);
        if (!snapshot)
            continue;
        /* They are chosen by reached bytes, as what two references share is retained by neither. */
        g_autoptr(GArray) numbers = holders_worth_showing(snapshot);
        g_array_set_size(numbers, MIN(numbers->len, analysis->options->cutoff ?: numbers->len));
        g_array_sort_with_data(numbers, compare_retained, (void *)snapshot);
        for (guint i = 0; i < numbers->len; i++)
            put_holder(analysis, table, snapshot, g_array_index(numbers, uint32_t, i));
    }
}

const struct analyzer holders_analyzer = {.tabulate = tabulate};
