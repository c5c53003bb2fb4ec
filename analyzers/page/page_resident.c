/* `resident`: each image's RSS over time. Of readings that are merged, the highest stays. */
#include "analyzers/page/page.h"

#define MAX_READINGS 500
#define MAX_IN_ALL 20000

struct reading {
    uint64_t time, rss;
};

struct series {
    struct reading first, last;
    GArray *highest; /* of every `stride` readings */
    uint64_t count, stride;
};

static void clear_series(void *series)
{
    g_clear_pointer(&((struct series *)series)->highest, g_array_unref);
}

static void *start(void)
{
    GArray *all = SLOTS_NEW(struct series);
    g_array_set_clear_func(all, clear_series);
    return all;
}

static void halve(struct series *series)
{
    struct reading *readings = (struct reading *)series->highest->data;
    for (guint i = 0; i < series->highest->len; i++)
        if (i % 2 == 0 || readings[i].rss > readings[i / 2].rss)
            readings[i / 2] = readings[i];
    g_array_set_size(series->highest, (series->highest->len + 1) / 2);
    series->stride *= 2;
}

static void note_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    if (record->kind != RECORD_PROCESS_MEMORY || !record->process_memory.rss)
        return;
    struct series *series = SLOT(state, struct series, record->process_memory.image);
    struct reading reading = {record->time, record->process_memory.rss};
    if (!series->count)
        *series = (struct series){reading, .highest = SLOTS_NEW(struct reading), .stride = 1};
    if (series->count / series->stride == MAX_READINGS)
        halve(series);
    struct reading *highest = SLOT(series->highest, struct reading, series->count / series->stride);
    if (reading.rss > highest->rss)
        *highest = reading;
    series->last = reading;
    series->count++;
}

static bool is_on_page(const struct analysis *analysis, uint32_t image)
{
    for (const struct ledger *ledger = replay_first_ledger(analysis->replay, image); ledger;
         ledger = ledger->next_of_image)
        if (analysis->on_page[ledger->id])
            return true;
    return analysis->replay->catalog.images->len <= PAGE_MAX_LEDGERS;
}

static void put_series(struct table *table, uint32_t image, struct series *series, guint most)
{
    while (series->highest->len > most)
        halve(series);
    g_array_prepend_val(series->highest, series->first);
    g_array_append_val(series->highest, series->last);
    const struct reading *readings = (struct reading *)series->highest->data;
    for (guint i = 0; i < series->highest->len; i++) {
        if (i && readings[i].time == readings[i - 1].time && readings[i].rss == readings[i - 1].rss)
            continue;
        table_put_number(table, image);
        table_put_number(table, readings[i].time);
        table_put_number(table, readings[i].rss);
    }
}

static void finish(void *state, struct analysis *analysis)
{
    struct table *table = analysis_add_table(analysis, "resident", TABLE_ROWS);
    table_add_columns(table, "image", "time", "rss", NULL);
    guint images = analysis->replay->catalog.images->len;
    for (guint id = 1; id < images; id++) {
        struct series *series = SLOT(state, struct series, id);
        if (series->count && is_on_page(analysis, id))
            put_series(table, id, series, MAX_IN_ALL / MIN(images, PAGE_MAX_LEDGERS));
    }
}

const struct analyzer page_resident_analyzer = {.for_page = true,
                                                .start = start,
                                                .record = note_record,
                                                .finish = finish,
                                                .stop = analyzer_free_array};
