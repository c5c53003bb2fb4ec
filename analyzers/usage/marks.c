/* MARKS: marks, ranges and steps, by text. */
#include <string.h>

#include "analyzers/core/analyzer.h"

static const char *const KIND_NAMES[] = {
    [MARK_POINT] = "mark",
    [MARK_RANGE_START] = "range",
    [MARK_STEP] = "step",
};

struct key {
    uint64_t id; /* a text, or the number of a range */
    uint32_t image, kind;
};

struct row {
    struct key key;
    uint64_t count, first_time, duration;
};

struct open_range {
    struct key key;
    uint64_t time;
    struct row *row;
};

struct marks {
    GHashTable *rows, *open;
};

static guint hash(const void *pointer)
{
    const struct key *key = pointer;
    return g_int64_hash(&key->id) * 8191 + key->image;
}

static gboolean equal(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof(struct key));
}

static void *start(void)
{
    struct marks *marks = g_new(struct marks, 1);
    marks->rows = g_hash_table_new_full(hash, equal, g_free, NULL);
    marks->open = g_hash_table_new_full(hash, equal, g_free, NULL);
    return marks;
}

static void stop(void *state)
{
    struct marks *marks = state;
    g_hash_table_unref(marks->rows);
    g_hash_table_unref(marks->open);
    g_free(marks);
}

static void count(void *state, G_GNUC_UNUSED const struct replay *replay,
                  const struct record *record)
{
    struct marks *marks = state;
    const struct mark_record *mark = &record->mark;
    if (record->kind != RECORD_MARK || mark->kind >= G_N_ELEMENTS(KIND_NAMES))
        return;
    struct open_range range = {{mark->range, mark->image, 0}, record->time, NULL};
    if (mark->kind == MARK_RANGE_END) {
        const struct open_range *begun = g_hash_table_lookup(marks->open, &range);
        if (begun)
            begun->row->duration += record->time - begun->time;
        g_hash_table_remove(marks->open, &range);
        return;
    }
    struct row wanted = {{mark->text, mark->image, mark->kind}, .first_time = record->time};
    range.row = g_hash_table_lookup(marks->rows, &wanted);
    if (!range.row)
        g_hash_table_add(marks->rows, range.row = g_memdup2(&wanted, sizeof wanted));
    range.row->count++;
    if (mark->kind == MARK_RANGE_START)
        g_hash_table_add(marks->open, g_memdup2(&range, sizeof range));
}

static gboolean cut_range(void *key, G_GNUC_UNUSED void *value, void *replay)
{
    const struct open_range *range = key;
    range->row->duration +=
        MAX(replay_image_end(replay, range->key.image), range->time) - range->time;
    return TRUE;
}

static int compare(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(a->key.image, b->key.image) ?:
           COMPARE(a->key.kind, b->key.kind) ?:
           COMPARE(b->duration, a->duration) ?:
           COMPARE(b->count, a->count) ?:
           COMPARE(a->first_time, b->first_time) ?: COMPARE(a->key.id, b->key.id);
}

static void put_row(const struct catalog *catalog, struct table *table, const struct row *row)
{
    const struct image *image = catalog_image(catalog, row->key.image);
    table_put_text(table, image->name);
    table_put_number(table, image->pid);
    table_put_text(table, catalog_text(catalog, row->key.id));
    table_put_text(table, KIND_NAMES[row->key.kind]);
    table_put_number(table, row->count);
    table_put_number(table, row->first_time);
    if (row->key.kind == MARK_RANGE_START)
        table_put_number(table, row->duration);
    else
        table_put_text(table, NULL);
}

static void finish(void *state, struct analysis *analysis)
{
    struct marks *marks = state;
    g_hash_table_foreach_remove(marks->open, cut_range, (void *)analysis->replay);
    struct table *table = analysis_add_table(analysis, "MARKS", TABLE_ROWS);
    table_add_columns(table, "PROCESS", "PID", "TEXT", "KIND", "COUNT", "FIRST TIME (ns)",
                      "DURATION (ns)", NULL);
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(marks->rows), compare);
    uint64_t place = 0;
    for (const GList *link = rows; link; link = link->next) {
        const struct row *row = link->data, *before = link->prev ? link->prev->data : NULL;
        bool follows =
            before && before->key.image == row->key.image && before->key.kind == row->key.kind;
        place = follows ? place + 1 : 0;
        if (!analysis->cutoff || place < analysis->cutoff)
            put_row(&analysis->replay->catalog, table, row);
    }
}

const struct analyzer marks_analyzer = {
    .start = start, .record = count, .finish = finish, .stop = stop};
