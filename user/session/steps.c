#include "session/steps.h"

#include <stdlib.h>

enum step_source {
    STEPS_INHERITED,
    STEPS_BY_MARK,
    STEPS_BY_RANGE,
};

struct image_steps {
    uint32_t id, current, leader;
    uint32_t parent; /* the nearest ancestor that is not forgotten */
    enum step_source source;
    bool leader_is_forgotten, range_is_open;
    uint64_t range;
};

struct steps {
    GArray *images;          /* by rising id; the first, 0, is the parent of those that have none */
    GArray *running, *ended; /* ids */
    uint32_t finished;
};

static int compare_id_to_image(const void *key, const void *element)
{
    uint32_t id = *(const uint32_t *)key, other = ((const struct image_steps *)element)->id;
    return (id > other) - (id < other);
}

static struct image_steps *of_image(const struct steps *steps, uint32_t image)
{
    struct image_steps *all = (struct image_steps *)steps->images->data;
    if (image < steps->images->len && all[image].id == image)
        return &all[image];
    return bsearch(&image, all, steps->images->len, sizeof *all, compare_id_to_image) ?: all;
}

static guint index_of(const struct steps *steps, const struct image_steps *image)
{
    return image - (const struct image_steps *)steps->images->data;
}

struct steps *steps_new(void)
{
    struct steps *steps = g_new0(struct steps, 1);
    steps->images = g_array_new(FALSE, FALSE, sizeof(struct image_steps));
    steps->running = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    steps->ended = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_array_append_val(steps->images, (struct image_steps){.current = 1});
    return steps;
}

void steps_free(struct steps *steps)
{
    g_array_unref(steps->images);
    g_array_unref(steps->running);
    g_array_unref(steps->ended);
    g_free(steps);
}

static void start_image(struct steps *steps, const struct image_start_record *start)
{
    uint32_t parent_id = start->parent < start->id ? start->parent : 0;
    const struct image_steps *parent = of_image(steps, parent_id);
    struct image_steps image = {.id = start->id,
                                .current = parent->current,
                                .parent = parent->id,
                                .leader = parent->leader};
    /* A parent that has exited is no longer kept up to date. */
    image.current = MAX(image.current, of_image(steps, image.leader)->current);
    g_array_append_val(steps->images, image);
    g_array_append_val(steps->running, start->id);
}

static void end_image(struct steps *steps, uint32_t image)
{
    for (guint i = steps->running->len; i-- > 0;) {
        if (g_array_index(steps->running, uint32_t, i) == image) {
            g_array_remove_index(steps->running, i);
            return;
        }
    }
}

/* Whether `source` is the one that the image keeps to. */
static bool adopt_source(struct steps *steps, uint32_t image, enum step_source source)
{
    struct image_steps *own = of_image(steps, image);
    if (own->source != STEPS_INHERITED)
        return own->source == source;
    own->source = source;
    own->leader = image;
    for (guint i = index_of(steps, own) + 1; i < steps->images->len; i++) {
        struct image_steps *later = &g_array_index(steps->images, struct image_steps, i);
        if (later->source == STEPS_INHERITED && !later->leader_is_forgotten)
            later->leader = of_image(steps, later->parent)->leader;
    }
    return true;
}

static bool ends_step(struct steps *steps, const struct mark_record *mark, const char *text)
{
    if (mark->kind == MARK_STEP)
        return adopt_source(steps, mark->image, STEPS_BY_MARK);
    if (mark->kind == MARK_POINT || g_strcmp0(text, STEP_RANGE_TEXT) != 0 ||
        !adopt_source(steps, mark->image, STEPS_BY_RANGE))
        return false;
    struct image_steps *own = of_image(steps, mark->image);
    bool starts = mark->kind == MARK_RANGE_START, was_open = own->range_is_open;
    if (!starts && mark->range != own->range)
        return false;
    /* A range that is left open ends where the next one starts. */
    own->range_is_open = starts;
    own->range = mark->range;
    return was_open;
}

const GArray *steps_feed(struct steps *steps, const struct record *record, const char *text)
{
    if (record->kind == RECORD_IMAGE_START)
        start_image(steps, &record->image_start);
    if (record->kind == RECORD_IMAGE_END)
        end_image(steps, record->image_end.id);
    if (record->kind != RECORD_MARK || !ends_step(steps, &record->mark, text))
        return NULL;

    g_array_set_size(steps->ended, 0);
    for (guint i = 0; i < steps->running->len; i++) {
        uint32_t id = g_array_index(steps->running, uint32_t, i);
        struct image_steps *image = of_image(steps, id);
        if (image->leader != record->mark.image)
            continue;
        steps->finished = MAX(steps->finished, image->current);
        image->current++;
        g_array_append_val(steps->ended, id);
    }
    return steps->ended;
}

void steps_forget(struct steps *steps, uint32_t image)
{
    const struct image_steps *gone = of_image(steps, image);
    for (guint i = index_of(steps, gone) + 1; i < steps->images->len; i++) {
        struct image_steps *later = &g_array_index(steps->images, struct image_steps, i);
        if (later->parent == image) {
            later->parent = gone->parent;
            later->leader_is_forgotten |=
                gone->source != STEPS_INHERITED || gone->leader_is_forgotten;
        }
    }
    g_array_remove_index(steps->images, index_of(steps, gone));
}

GArray *steps_family(const struct steps *steps, uint32_t image)
{
    GArray *family = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < steps->running->len; i++) {
        uint32_t id = g_array_index(steps->running, uint32_t, i), ancestor = id;
        while (ancestor > image)
            ancestor = of_image(steps, ancestor)->parent;
        if (ancestor == image)
            g_array_append_val(family, id);
    }
    return family;
}

uint32_t steps_current(const struct steps *steps, uint32_t image)
{
    return of_image(steps, image)->current;
}

uint32_t steps_leader(const struct steps *steps, uint32_t image)
{
    return of_image(steps, image)->leader ?: image;
}

uint32_t steps_finished(const struct steps *steps)
{
    return steps->finished;
}
