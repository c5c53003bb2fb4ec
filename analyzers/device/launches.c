/* LAUNCHES: kernels, copies and fills, by name. */
#include <string.h>

#include "analyzers/core/analyzer.h"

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

static guint hash(const void *pointer)
{
    const struct launches *launches = pointer;
    return launches->key.name * 8191 + launches->key.image * 31 + launches->key.device;
}

static gboolean equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof((struct launches *)NULL)->key);
}

static void *start(void)
{
    return g_hash_table_new_full(hash, equal, g_free, NULL);
}

static void stop(void *all)
{
    g_hash_table_unref(all);
}

static void count(void *all, G_GNUC_UNUSED const struct replay *replay, const struct record *record)
{
    const struct launch_record *launch = &record->launch;
    if (record->kind != RECORD_LAUNCH || launch->kind >= G_N_ELEMENTS(KIND_NAMES))
        return;
    struct launches wanted = {.key = {launch->image, launch->device, launch->kind, launch->name}};
    struct launches *found = g_hash_table_lookup(all, &wanted);
    if (!found)
        g_hash_table_add(all, found = g_memdup2(&wanted, sizeof wanted));
    amount_add(&found->amount, (struct amount){1, launch->bytes});
}

static int compare(const void *left, const void *right)
{
    const struct launches *a = left, *b = right;
    return COMPARE(a->key.image, b->key.image)       ?:
           COMPARE(a->key.kind, b->key.kind)         ?:
           COMPARE(b->amount.count, a->amount.count) ?:
           COMPARE(a->key.name, b->key.name)         ?: COMPARE(a->key.device, b->key.device);
}

static void put_row(const struct catalog *catalog, struct table *table, const struct launches *row)
{
    const struct image *image = catalog_image(catalog, row->key.image);
    table_put_text(table, image->name);
    table_put_number(table, image->pid);
    table_put_text(table, catalog_text(catalog, row->key.device));
    table_put_text(table, KIND_NAMES[row->key.kind]);
    table_put_text(table, catalog_launch_name(catalog, row->key.name));
    table_put_number(table, row->amount.count);
    table_put_number(table, row->amount.bytes);
}

static void finish(void *all, struct analysis *analysis)
{
    struct table *table = analysis_add_table(analysis, "LAUNCHES", TABLE_ROWS);
    table_add_columns(table, "PROCESS", "PID", "DEVICE", "KIND", "NAME", "COUNT", "BYTES", NULL);
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(all), compare);
    uint64_t place = 0;
    for (const GList *link = rows; link; link = link->next) {
        const struct launches *row = link->data, *before = link->prev ? link->prev->data : NULL;
        bool follows =
            before && before->key.image == row->key.image && before->key.kind == row->key.kind;
        place = follows ? place + 1 : 0;
        if (!analysis->cutoff || place < analysis->cutoff)
            put_row(&analysis->replay->catalog, table, row);
    }
}

const struct analyzer launches_analyzer = {
    .start = start, .record = count, .finish = finish, .stop = stop};
