/* `resident`: each image's RSS over time. Of readings that are merged, the highest stays. */
#include "analyzers/page/page.h"

#define MAX_READINGS 500
#define MAX_IN_ALL 20000

/* Readings are uneven in time, so a point's time is its number, and its tag the real time. */
struct readings {
    struct series series;
    struct series_point first;
    uint64_t count;
};

static void clear_readings(void *readings)
{
    series_clear(&((struct readings *)readings)->series);
}

static void *start(struct analysis *analysis)
{
    return analysis_slots(analysis, sizeof(struct readings), clear_readings);
}

static void note_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    if (record->kind != RECORD_PROCESS_MEMORY || !record->process_memory.rss)
        return;
    struct readings *readings = SLOT(state, struct readings, record->process_memory.image);
    struct series_point point = {readings->count++, record->process_memory.rss, record->time};
    if (!point.time)
        readings->first = point;
    series_add(&readings->series, (struct series_limits){1, MAX_READINGS}, point);
}

static bool is_on_page(const struct analysis *analysis, uint32_t image)
{
    for (const struct ledger *ledger = replay_first_ledger(analysis->replay, image); ledger;
         ledger = ledger->next_of_image)
        if (analysis->on_page[ledger->id])
            return true;
    return analysis->replay->catalog.images->len <= PAGE_MAX_LEDGERS;
}

/* The first reading, the highest of each window, and the last. */
static void put_readings(struct table *table, uint32_t image, struct readings *readings, guint max)
{
    struct series *series = &readings->series;
    series_widen(series, series_width((struct series_limits){1, max}, readings->count - 1));
    unsigned length = series_length(series);
    struct series_point previous = {0};
    for (unsigned i = 0; i <= length + 1; i++) {
        struct series_point point = i == 0        ? readings->first
                                    : i <= length ? series_window(series, i - 1)->most
                                                  : series_window(series, length - 1)->last;
        if (point.tag == previous.tag && point.bytes == previous.bytes)
            continue;
        table_put_numbers(table, image, point.tag, point.bytes);
        previous = point;
    }
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table = tables_add(analysis->tables, "resident", "image", "time", "rss");
    guint images = analysis->replay->catalog.images->len;
    for (guint id = 1; id < images; id++) {
        struct readings *readings = SLOT(state, struct readings, id);
        if (readings->count && is_on_page(analysis, id))
            put_readings(table, id, readings, MAX_IN_ALL / MIN(images, PAGE_MAX_LEDGERS));
    }
}

const struct analyzer page_resident_analyzer = {
    .for_page = true, .start = start, .record = note_record, .tabulate = tabulate};
