/* LAUNCHES: kernels, copies and fills, by name. */

#include "analyzers/core/analyzer.h"
#include "analyzers/core/row_set.h"

static const char *const KIND_NAMES[] = {
    [LAUNCH_KERNEL] = "kernel",
    [LAUNCH_COPY] = "copy",
    [LAUNCH_FILL] = "fill",
    [LAUNCH_OPERATOR] = "operator",
};

struct launches {
    struct {
        uint32_t image, device, kind, name;
    } key;
    struct amount amount;
};

static void *start(struct analysis *analysis)
{
    return ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct launches), row_set_free);
}

static void count(void *all, G_GNUC_UNUSED const struct replay *replay, const struct record *record)
{
    const struct launch_record *launch = &record->launch;
    if (record->kind != RECORD_LAUNCH || launch->kind >= G_N_ELEMENTS(KIND_NAMES))
        return;
    struct launches wanted = {.key = {launch->image, launch->device, launch->kind, launch->name}};
    struct launches *found = row_set_get(all, &wanted);
    amount_add(&found->amount, (struct amount){1, launch->bytes});
}

static int compare(const void *left, const void *right)
{
    const struct launches *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(a->key.image, b->key.image)       ?:
           COMPARE(a->key.kind, b->key.kind)         ?:
           COMPARE(b->amount.count, a->amount.count) ?:
           COMPARE(a->key.name, b->key.name)         ?: COMPARE(a->key.device, b->key.device);
}

static void tabulate(void *all, struct analysis *analysis)
{
    struct table *table = tables_add(analysis->tables, "LAUNCHES", "PROCESS", "PID", "DEVICE",
                                     "KIND", "NAME", "COUNT", "BYTES");
    const struct catalog *catalog = &analysis->replay->catalog;
    GPtrArray *rows = ((struct row_set *)all)->rows;
    g_ptr_array_sort(rows, compare);
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    for (guint i = 0; i < rows->len; i++) {
        const struct launches *row = rows->pdata[i];
        if (!cutoff_admits(&cutoff, row->key.image, row->key.kind))
            continue;
        analysis_put_process(analysis, table, row->key.image);
        table_put_texts(table, catalog_text(catalog, row->key.device), KIND_NAMES[row->key.kind],
                        catalog_launch_name(catalog, row->key.name));
        table_put_numbers(table, row->amount.count, row->amount.bytes);
    }
}

const struct analyzer launches_analyzer = {.start = start, .record = count, .tabulate = tabulate};
