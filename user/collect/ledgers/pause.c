#include "collect/ledgers/pause.h"

#include "collect/options/step_list.h"
#include "session/steps.h"

struct pausable_image {
    uint32_t parent;
    bool is_running, is_started, is_paused, was_paused;
};

struct pause_state {
    struct record_sink *record_sink;
    const struct collect_options *options;
    struct steps *steps;
    GArray *images; /* by id; entry 0 is the parent of those that have none */
    bool was_started, has_recorded, has_paused;
};

static struct pausable_image *of_image(const struct pause_state *state, uint32_t image)
{
    return &g_array_index(state->images, struct pausable_image, image);
}

struct pause_state *pause_state_new(struct record_sink *sink, const struct collect_options *options)
{
    struct pause_state *state = g_new(struct pause_state, 1);
    *state = (struct pause_state){
        .record_sink = sink,
        .options = options,
        .steps = steps_new(),
        .images = g_array_new(FALSE, FALSE, sizeof(struct pausable_image)),
        .was_started = !options->deferred,
    };
    g_array_append_val(state->images, (struct pausable_image){.is_started = !options->deferred});
    return state;
}

static void note_pauses(const struct pause_state *state)
{
    if (state->has_recorded)
        notes_add(state->record_sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
                  "Recording was paused for part of the run, as asked. What was allocated then "
                  "is in no figure.");
    else if (!state->was_started)
        notes_add(state->record_sink->notes, NOTE_GAP, 0,
                  "Nothing was recorded: recording was deferred, and the program never called "
                  "memtrace.start() or memtrace_start().");
    else
        notes_add(
            state->record_sink->notes, NOTE_GAP, 0,
            "Nothing was recorded: the program finished %u steps, and none of --steps %s came %s.",
            steps_finished(state->steps), state->options->steps_text,
            state->options->deferred ? "between its start and its stop" : "about");
}

void pause_finish(struct pause_state *state)
{
    if (state->has_paused)
        note_pauses(state);
    steps_free(state->steps);
    g_array_unref(state->images);
    g_free(state);
}

static void update(struct pause_state *state, uint32_t id)
{
    struct pausable_image *image = of_image(state, id);
    const GArray *wanted = state->options->steps;
    bool is_paused =
        !image->is_started || (wanted && !step_list_holds(wanted, steps_current(state->steps, id)));
    state->has_paused |= is_paused;
    state->has_recorded |= !is_paused;
    if (is_paused != image->is_paused)
        record_sink_write(state->record_sink, RECORD_PAUSE, pause, id, is_paused);
    image->is_paused = is_paused;
    image->was_paused |= is_paused;
}

void pause_feed(struct pause_state *state, const struct record *record, const char *text)
{
    const GArray *stepped = steps_feed(state->steps, record, text);
    for (guint i = 0; stepped && i < stepped->len; i++)
        update(state, g_array_index(stepped, uint32_t, i));
    if (record->kind == RECORD_IMAGE_END)
        of_image(state, record->image_end.id)->is_running = false;
    if (record->kind == RECORD_IMAGE_START) {
        uint32_t parent = record->image_start.parent;
        struct pausable_image image = {parent, true, of_image(state, parent)->is_started, false,
                                       false};
        g_array_append_val(state->images, image);
        update(state, record->image_start.id);
    }
}

static bool is_or_descends_from(const struct pause_state *state, uint32_t image, uint32_t ancestor)
{
    while (image > ancestor)
        image = of_image(state, image)->parent;
    return image == ancestor;
}

void pause_switch(struct pause_state *state, uint32_t image, bool is_started)
{
    state->was_started |= is_started;
    for (uint32_t id = image; id < state->images->len; id++) {
        if (of_image(state, id)->is_running && is_or_descends_from(state, id, image)) {
            of_image(state, id)->is_started = is_started;
            update(state, id);
        }
    }
}

bool pause_is_on(const struct pause_state *state, uint32_t image)
{
    return of_image(state, image)->is_paused;
}

bool pause_was_ever_on(const struct pause_state *state, uint32_t image)
{
    return of_image(state, image)->was_paused;
}
