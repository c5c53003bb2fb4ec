#include "collect/ledgers/pause.h"

#include "collect/options/step_list.h"
#include "session/steps.h"

struct pausable_image {
    uint32_t parent;
    bool is_running, is_started, is_paused;
};

struct pause_state {
    struct record_sink *record_sink;
    const struct collect_options *options;
    struct steps *steps;
    GArray *images; /* by id; entry 0 is the parent of those that have none */
    bool was_started, has_recorded, has_paused;
};

static struct pausable_image *of_image(const struct pause_state *pause_state, uint32_t image)
{
    return &g_array_index(pause_state->images, struct pausable_image, image);
}

struct pause_state *pause_state_new(struct record_sink *record_sink,
                                    const struct collect_options *options)
{
    struct pause_state *pause_state = g_new(struct pause_state, 1);
    *pause_state = (struct pause_state){
        .record_sink = record_sink,
        .options = options,
        .steps = steps_new(),
        .images = g_array_new(FALSE, FALSE, sizeof(struct pausable_image)),
        .was_started = !options->deferred,
    };
    g_array_append_val(pause_state->images,
                       (struct pausable_image){.is_started = !options->deferred});
    return pause_state;
}

static void note_pauses(const struct pause_state *pause_state)
{
    if (pause_state->has_recorded)
        notes_add(pause_state->record_sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
                  "Recording was paused for part of the run, as asked. What was allocated then "
                  "is in no figure.");
    else if (!pause_state->was_started)
        notes_add(pause_state->record_sink->notes, NOTE_GAP, 0,
                  "Nothing was recorded: recording was deferred, and the program never called "
                  "memtrace.start() or memtrace_start().");
    else
        notes_add(
            pause_state->record_sink->notes, NOTE_GAP, 0,
            "Nothing was recorded: the program finished %u steps, and none of --steps %s came %s.",
            steps_finished(pause_state->steps), pause_state->options->steps_text,
            pause_state->options->deferred ? "between its start and its stop" : "about");
}

void pause_finish(struct pause_state *pause_state)
{
    if (pause_state->has_paused)
        note_pauses(pause_state);
    steps_free(pause_state->steps);
    g_array_unref(pause_state->images);
    g_free(pause_state);
}

static void update(struct pause_state *pause_state, uint32_t id)
{
    struct pausable_image *image = of_image(pause_state, id);
    const GArray *wanted = pause_state->options->steps;
    bool is_paused = !image->is_started ||
                     (wanted && !step_list_holds(wanted, steps_current(pause_state->steps, id)));
    pause_state->has_paused |= is_paused;
    pause_state->has_recorded |= !is_paused;
    if (is_paused != image->is_paused)
        record_sink_write(pause_state->record_sink, RECORD_PAUSE, pause, id, is_paused);
    image->is_paused = is_paused;
}

void pause_feed(struct pause_state *pause_state, const struct record *record, const char *text)
{
    const GArray *stepped = steps_feed(pause_state->steps, record, text);
    for (guint i = 0; stepped && i < stepped->len; i++)
        update(pause_state, g_array_index(stepped, uint32_t, i));
    if (record->kind == RECORD_IMAGE_END)
        of_image(pause_state, record->image_end.id)->is_running = false;
    if (record->kind == RECORD_IMAGE_START) {
        uint32_t parent = record->image_start.parent;
        struct pausable_image image = {parent, true, of_image(pause_state, parent)->is_started,
                                       false};
        g_array_append_val(pause_state->images, image);
        update(pause_state, record->image_start.id);
    }
}

static bool is_or_descends_from(const struct pause_state *pause_state, uint32_t image,
                                uint32_t ancestor)
{
    while (image > ancestor)
        image = of_image(pause_state, image)->parent;
    return image == ancestor;
}

void pause_switch(struct pause_state *pause_state, uint32_t image, bool is_started)
{
    pause_state->was_started |= is_started;
    for (uint32_t id = image; id < pause_state->images->len; id++) {
        if (of_image(pause_state, id)->is_running && is_or_descends_from(pause_state, id, image)) {
            of_image(pause_state, id)->is_started = is_started;
            update(pause_state, id);
        }
    }
}

bool pause_is_on(const struct pause_state *pause_state, uint32_t image)
{
    return of_image(pause_state, image)->is_paused;
}
