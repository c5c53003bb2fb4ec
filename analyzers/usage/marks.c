/* MARKS: marks, ranges and steps, by text. */
#include <string.h>

#include "analyzers/core/analyzer.h"
#include "analyzers/core/row_set.h"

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
    struct row_set *rows;
    GHashTable *open;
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

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct marks){ANALYSIS_KEEP(analysis, ROW_SET_NEW(struct row), row_set_free),
                       ANALYSIS_KEEP(analysis, g_hash_table_new_full(hash, equal, g_free, NULL),
                                     g_hash_table_unref)});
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
    range.row = row_set_get(marks->rows, &wanted);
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
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(a->key.image, b->key.image) ?:
           COMPARE(a->key.kind, b->key.kind) ?:
           COMPARE(b->duration, a->duration) ?:
           COMPARE(b->count, a->count) ?:
           COMPARE(a->first_time, b->first_time) ?: COMPARE(a->key.id, b->key.id);
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct marks *marks = state;
    g_hash_table_foreach_remove(marks->open, cut_range, analysis->replay);
    struct table *table = tables_add(analysis->tables, "MARKS", "PROCESS", "PID", "TEXT", "KIND",
                                     "COUNT", "FIRST TIME (ns)", "DURATION (ns)");
    g_ptr_array_sort(marks->rows->rows, compare);
    struct cutoff cutoff = {.limit = analysis->options->cutoff};
    for (guint i = 0; i < marks->rows->rows->len; i++) {
        const struct row *row = marks->rows->rows->pdata[i];
        if (!cutoff_admits(&cutoff, row->key.image, row->key.kind))
            continue;
        analysis_put_process(analysis, table, row->key.image);
        table_put_texts(table, catalog_text(&analysis->replay->catalog, row->key.id),
                        KIND_NAMES[row->key.kind]);
        table_put_numbers(table, row->count, row->first_time);
        table_put_if(table, row->key.kind == MARK_RANGE_START, row->duration);
    }
}

const struct analyzer marks_analyzer = {.start = start, .record = count, .tabulate = tabulate};
