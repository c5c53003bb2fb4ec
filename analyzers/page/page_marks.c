/* `marks`: steps, marks and ranges in time. Each kind is thinned evenly, and by itself. */
#include <string.h>

#include "analyzers/page/page.h"

#define MAX_OF_A_KIND 1000
#define MAX_TEXT_BYTES 200

enum kind {
    STEP,
    POINT,
    RANGE,
    KIND_COUNT,
};

static const char *const KIND_NAMES[] = {[STEP] = "step", [POINT] = "mark", [RANGE] = "range"};

struct mark_event {
    uint64_t range; /* with `image`, the key of an open one */
    uint32_t image;
    uint32_t text; /* or a step's number */
    uint64_t time, end;
    enum kind kind;
};

/* Every `stride`th of them is kept. */
struct sample {
    GArray *kept;
    uint64_t count, stride;
};

struct marks {
    struct sample samples[KIND_COUNT];
    GHashTable *open;
    GArray *steps; /* by image: the one that it is in, once one has ended */
};

static guint hash(const void *event)
{
    return g_int64_hash(event) * 8191 + ((const struct mark_event *)event)->image;
}

static gboolean equal(const void *left, const void *right)
{
    const struct mark_event *a = left, *b = right;
    return a->range == b->range && a->image == b->image;
}

static void *start(struct analysis *analysis)
{
    struct marks marks = {.open = ANALYSIS_KEEP(analysis,
                                                g_hash_table_new_full(hash, equal, g_free, NULL),
                                                g_hash_table_unref),
                          .steps = ANALYSIS_SLOTS(analysis, struct mark_event)};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        marks.samples[kind] = (struct sample){ANALYSIS_SLOTS(analysis, struct mark_event), 0, 1};
    return ANALYSIS_COPY(analysis, marks);
}

static void offer(struct marks *marks, struct mark_event event, uint64_t end)
{
    struct sample *sample = &marks->samples[event.kind];
    if (sample->count++ % sample->stride)
        return;
    if (sample->kept->len == MAX_OF_A_KIND) {
        for (size_t i = 0; i < MAX_OF_A_KIND / 2; i++)
            *SLOT(sample->kept, struct mark_event, i) =
                *SLOT(sample->kept, struct mark_event, 2 * i);
        g_array_set_size(sample->kept, MAX_OF_A_KIND / 2);
        sample->stride *= 2;
    }
    event.end = MAX(end, event.time);
    g_array_append_val(sample->kept, event);
}

static void step_ended(void *state, const struct replay *replay, uint32_t image, uint32_t step)
{
    struct marks *marks = state;
    if (steps_leader(replay->steps, image) != image)
        return;
    struct mark_event *current = SLOT(marks->steps, struct mark_event, image);
    uint64_t earliest =
        MAX(replay->window.from, catalog_image(&replay->catalog, image)->start_time);
    offer(marks, (struct mark_event){0, image, step, MAX(current->time, earliest), .kind = STEP},
          replay->time);
    *current = (struct mark_event){0, image, step + 1, replay->time, .kind = STEP};
}

static void note_mark(void *state, const struct replay *replay, const struct record *record)
{
    struct marks *marks = state;
    const struct mark_record *mark = &record->mark;
    if (record->kind != RECORD_MARK)
        return;
    struct mark_event event = {mark->range, mark->image, mark->text, record->time,
                               .kind = mark->kind == MARK_POINT ? POINT : RANGE};
    const struct mark_event *begun;
    if (mark->kind == MARK_POINT) {
        offer(marks, event, 0);
    } else if (mark->kind == MARK_RANGE_START) {
        if (strcmp(catalog_text(&replay->catalog, mark->text), STEP_RANGE_TEXT) != 0)
            g_hash_table_add(marks->open, g_memdup2(&event, sizeof event));
    } else if (mark->kind == MARK_RANGE_END && (begun = g_hash_table_lookup(marks->open, &event))) {
        offer(marks, *begun, record->time);
        g_hash_table_remove(marks->open, &event);
    }
}

static void end_with_images(struct marks *marks, const struct replay *replay)
{
    g_autoptr(GList) open = g_hash_table_get_keys(marks->open);
    for (const GList *link = open; link; link = link->next) {
        const struct mark_event *range = link->data;
        offer(marks, *range, replay_image_end(replay, range->image));
    }
    for (guint image = 1; image < marks->steps->len; image++) {
        const struct mark_event *step = SLOT(marks->steps, struct mark_event, image);
        if (step->image)
            offer(marks, *step, replay_image_end(replay, image));
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct mark_event *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->kind, b->kind) ?: COMPARE(b->end, a->end);
}

static void put_event(const struct catalog *catalog, struct table *table,
                      const struct mark_event *event)
{
    table_put_number(table, event->image);
    table_put_text(table, KIND_NAMES[event->kind]);
    table_put_number(table, event->time);
    table_put_if(table, event->kind != POINT, event->end);
    g_autofree char *text = event->kind == STEP
                                ? g_strdup_printf("%u", event->text)
                                : g_strndup(catalog_text(catalog, event->text), MAX_TEXT_BYTES);
    table_put_text(table, text);
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct marks *marks = state;
    end_with_images(marks, analysis->replay);
    struct table *table =
        tables_add(analysis->tables, "marks", "image", "kind", "time", "end", "text");
    g_autoptr(GArray) events = SLOTS_NEW(struct mark_event);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct sample *sample = &marks->samples[kind];
        g_array_append_vals(events, sample->kept->data, sample->kept->len);
        table->omitted += sample->count - sample->kept->len;
    }
    g_array_sort(events, compare_events);
    for (guint i = 0; i < events->len; i++)
        put_event(&analysis->replay->catalog, table, &g_array_index(events, struct mark_event, i));
}

const struct analyzer page_marks_analyzer = {.for_page = true,
                                             .start = start,
                                             .record = note_mark,
                                             .step_ended = step_ended,
                                             .tabulate = tabulate};
