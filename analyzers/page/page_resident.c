/* `resident`: each image's RSS over time. Of readings that are merged, the highest stays. */
#include "analyzers/page/page.h"

#define MAX_READINGS 500
#define MAX_IN_ALL 20000

/* Readings are uneven in time, so a point's time is its number, and its tag the real time. */
struct readings {
    struct series series;
    struct series_point first;
    uint64_t count, last_peak;
};

static void clear_readings(void *readings)
{
    series_clear(&((struct readings *)readings)->series);
}

static void *start(struct analysis *analysis)
{
    return analysis_slots(analysis, sizeof(struct readings), clear_readings);
}

static void add_reading(struct readings *readings, uint64_t rss, uint64_t time)
{
    struct series_point point = {readings->count++, rss, time};
    if (!point.time)
        readings->first = point;
    series_add(&readings->series, (struct series_limits){1, MAX_READINGS}, point);
}

static void note_record(void *state, G_GNUC_UNUSED const struct replay *replay,
                        const struct record *record)
{
    if (record->kind != RECORD_PROCESS_MEMORY || !record->process_memory.rss)
        return;
    struct readings *readings = SLOT(state, struct readings, record->process_memory.image);
    const struct process_memory_record *memory = &record->process_memory;
    /* A high-water mark from between two readings; its time is not known more closely. */
    if (readings->count && memory->peak_rss > MAX(readings->last_peak, memory->rss))
        add_reading(readings, memory->peak_rss, record->time);
    readings->last_peak = memory->peak_rss;
    add_reading(readings, memory->rss, record->time);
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

static uint64_t count_readings(GArray *all, const struct analysis *analysis, guint max)
{
    uint64_t count = 0;
    for (guint id = 1; id < all->len; id++)
        count += analysis->on_page[id] ? MIN(SLOT(all, struct readings, id)->count, max) : 0;
    return count;
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table = tables_add(analysis->tables, "resident", "image", "time", "rss");
    guint max = MAX_READINGS;
    while (max > 1 && count_readings(state, analysis, max) > MAX_IN_ALL)
        max /= 2;
    for (guint id = 1; id < analysis->replay->catalog.images->len; id++) {
        struct readings *readings = SLOT(state, struct readings, id);
        if (readings->count && analysis->on_page[id])
            put_readings(table, id, readings, max);
    }
}

const struct analyzer page_resident_analyzer = {
    .for_page = true, .start = start, .record = note_record, .tabulate = tabulate};
