/* `limits`: the use and the limit of each image's cgroup over time. */
#include "analyzers/page/page.h"

#define MAX_READINGS 250
#define MAX_IN_ALL 10000

/* Two series with the same windows, from the image's start. */
struct readings {
    struct series used, limit;
};

static void clear_readings(void *pointer)
{
    struct readings *readings = pointer;
    series_clear(&readings->used);
    series_clear(&readings->limit);
}

static void *start(struct analysis *analysis)
{
    return analysis_slots(analysis, sizeof(struct readings), clear_readings);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    const struct process_memory_record *memory = &record->process_memory;
    if (record->kind != RECORD_PROCESS_MEMORY || !memory->rss)
        return;
    struct readings *readings = SLOT(state, struct readings, memory->image);
    if (!memory->limit && !series_length(&readings->used))
        return;
    const struct series_limits limits = {NS_PER_MS, MAX_READINGS};
    uint64_t time =
        excess(record->time, catalog_image(&replay->catalog, memory->image)->start_time);
    series_add(&readings->used, limits,
               (struct series_point){time, memory->cgroup_used, record->time});
    series_add(&readings->limit, limits, (struct series_point){time, memory->limit, 0});
}

static void tabulate(void *state, struct analysis *analysis)
{
    GArray *all = state;
    struct table *table = tables_add(analysis->tables, "limits", "image", "time", "used", "limit");
    guint images = 0;
    for (guint id = 1; id < all->len; id++)
        images += analysis->on_page[id] && series_length(&SLOT(all, struct readings, id)->used);
    const struct series_limits limits = {NS_PER_MS,
                                         CLAMP(MAX_IN_ALL / MAX(images, 1), 1, MAX_READINGS)};
    for (guint id = 1; id < all->len; id++) {
        struct readings *readings = SLOT(all, struct readings, id);
        if (!analysis->on_page[id] || !series_length(&readings->used))
            continue;
        uint64_t width = series_width(limits, readings->used.current->last.time);
        series_widen(&readings->used, width);
        series_widen(&readings->limit, width);
        for (unsigned i = 0; i < series_length(&readings->used); i++) {
            struct series_point most = series_window(&readings->used, i)->most;
            table_put_numbers(table, id, most.tag, most.bytes,
                              series_window(&readings->limit, i)->last.bytes);
        }
    }
}

const struct analyzer page_limits_analyzer = {
    .for_page = true, .start = start, .record = note_record, .tabulate = tabulate};
