/* PYTHON CALLS: the call trace of --events traceback, summed for each function. */
#include <string.h>

#include "analyzers/core/analyzer.h"

struct row {
    struct {
        uint32_t image, function, file, line;
    } key;
    uint64_t count, duration, longest;
};

static guint hash(const void *pointer)
{
    const struct row *row = pointer;
    return ((row->key.function * 31 + row->key.file) * 31 + row->key.line) * 8191 + row->key.image;
}

static gboolean equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof((struct row *)NULL)->key);
}

static void *start(void)
{
    return g_hash_table_new_full(hash, equal, g_free, NULL);
}

static void stop(void *rows)
{
    g_hash_table_unref(rows);
}

static void count(void *rows, G_GNUC_UNUSED const struct replay *replay,
                  const struct record *record)
{
    if (record->kind != RECORD_CALL)
        return;
    const struct call_record *call = &record->call;
    struct row wanted = {.key = {call->image, call->function, call->file, call->line}};
    struct row *row = g_hash_table_lookup(rows, &wanted);
    if (!row)
        g_hash_table_add(rows, row = g_memdup2(&wanted, sizeof wanted));
    row->count++;
    row->duration += call->duration;
    row->longest = MAX(row->longest, call->duration);
}

static int compare(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->key.image, b->key.image) ?:
           COMPARE(b->duration, a->duration)   ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void put_row(const struct catalog *catalog, struct table *table, const struct row *row)
{
    g_autofree char *source =
        g_strdup_printf("%s:%u", catalog_text(catalog, row->key.file), row->key.line);
    table_put_text(table, catalog_text(catalog, row->key.function));
    table_put_text(table, source);
    table_put_number(table, catalog_image(catalog, row->key.image)->pid);
    table_put_number(table, row->count);
    table_put_number(table, row->duration);
    table_put_number(table, row->longest);
}

static void finish(void *state, struct analysis *analysis)
{
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(state), compare);
    if (!rows)
        return;
    struct table *table = analysis_add_table(analysis, "PYTHON CALLS", TABLE_ROWS);
    table_add_columns(table, "FUNCTION", "SOURCE", "PID", "COUNT", "DURATION (ns)", "LONGEST (ns)",
                      NULL);
    uint64_t place = 0;
    for (const GList *link = rows; link; link = link->next) {
        const struct row *row = link->data, *before = link->prev ? link->prev->data : NULL;
        place = before && before->key.image == row->key.image ? place + 1 : 0;
        if (!analysis->cutoff || place < analysis->cutoff)
            put_row(&analysis->replay->catalog, table, row);
    }
}

const struct analyzer python_calls_analyzer = {
    .start = start, .record = count, .finish = finish, .stop = stop};
