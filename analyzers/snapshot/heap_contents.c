/* HEAP CONTENTS */
#include "analyzers/snapshot/heap_contents.h"

#include <inttypes.h>

static int compare_contents(const void *left, const void *right)
{
    const struct contents_record *a = left, *b = right;
    return COMPARE(contents_is_rest(a), contents_is_rest(b)) ?: COMPARE(b->bytes, a->bytes);
}

GArray *contents_largest(const struct heap_snapshot *snapshot, uint64_t most)
{
    GArray *rows = g_array_copy(snapshot->contents);
    g_array_sort(rows, compare_contents);
    struct contents_record rest = {.type = ""};
    for (; most && rows->len > most; g_array_set_size(rows, rows->len - 1)) {
        rest.count += SLOT(rows, struct contents_record, rows->len - 1)->count;
        rest.bytes += SLOT(rows, struct contents_record, rows->len - 1)->bytes;
    }
    return rest.count ? g_array_append_val(rows, rest) : rows;
}

char *contents_name(const struct contents_record *contents)
{
    if (contents_is_rest(contents))
        return g_strdup("[other]");
    return *contents->type ? g_strdup(contents->type)
                           : g_strdup_printf("[%" PRIu64 "-byte blocks]", contents->size);
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    const struct catalog *catalog = &analysis->replay->catalog;
    if (!analysis->heap_snapshots->all->len)
        return;
    struct table *table =
        tables_add(analysis->tables, "HEAP CONTENTS", "PID", "TYPE", "COUNT", "BYTES");
    for (uint32_t image = 1; image < catalog->images->len; image++) {
        const struct heap_snapshot *snapshot = snapshot_in_use(analysis, image);
        g_autoptr(GArray) rows =
            snapshot ? contents_largest(snapshot, analysis->options->cutoff) : NULL;
        for (guint i = 0; rows && i < rows->len; i++) {
            const struct contents_record *row = SLOT(rows, struct contents_record, i);
            g_autofree char *name = contents_name(row);
            table_put_number(table, catalog_image(catalog, image)->pid);
            table_put_text(table, name);
            table_put_numbers(table, row->count, row->bytes);
        }
    }
}

const struct analyzer heap_contents_analyzer = {.tabulate = tabulate};
