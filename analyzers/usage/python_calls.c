/* PYTHON CALLS: the call trace of --events traceback, summed for each function. */
#include <string.h>

#include "analyzers/core/analyzer.h"
#include "analyzers/core/row_set.h"

struct row {
    struct {
        uint32_t image, function, file, line;
    } key;
    uint64_t count, duration, longest;
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct row), row_set_free);
}

static void count(void *rows, G_GNUC_UNUSED const struct replay *replay,
                  const struct record *record)
{
    if (record->kind != RECORD_CALL)
        return;
    const struct call_record *call = &record->call;
    struct row wanted = {.key = {call->image, call->function, call->file, call->line}};
    struct row *row = row_set_get(rows, &wanted);
    row->count++;
    row->duration += call->duration;
    row->longest = MAX(row->longest, call->duration);
}

static int compare(const void *left, const void *right)
{
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(a->key.image, b->key.image) ?:
           COMPARE(b->duration, a->duration)   ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void put_row(const struct catalog *catalog, struct table *table, const struct row *row)
{
    g_autofree char *source =
        g_strdup_printf("%s:%u", catalog_text(catalog, row->key.file), row->key.line);
    table_put_texts(table, catalog_text(catalog, row->key.function), source);
    table_put_numbers(table, catalog_image(catalog, row->key.image)->pid, row->count, row->duration,
                      row->longest);
}

static void tabulate(void *state, struct analysis *analysis)
{
    GPtrArray *rows = ((struct row_set *)state)->rows;
    if (!rows->len)
        return;
    struct table *table = tables_add(analysis->tables, "PYTHON CALLS", "FUNCTION", "SOURCE", "PID",
                                     "COUNT", "DURATION (ns)", "LONGEST (ns)");
    g_ptr_array_sort(rows, compare);
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];
        if (cutoff_admits(&cutoff, row->key.image, 0))
            put_row(&analysis->replay->catalog, table, row);
    }
}

const struct analyzer python_calls_analyzer = {
    .start = start, .record = count, .tabulate = tabulate};
