#include "collect/ledgers/pause.h"

#include "base/arrays.h"
#include "collect/options/step_list.h"
#include "session/steps.h"

/* An image may start after its parent has ended, as at an exec. So this many are remembered. */
#define MAX_ENDED 1024

struct pausable_image {
    bool is_started, is_paused, was_paused;
};

struct pause_state {
    struct record_sink *record_sink;
    const struct collect_options *options;
    struct steps *steps;
    GHashTable *images; /* by id */
    GQueue ended;       /* their ids, the oldest first */
    bool was_started, has_recorded, has_paused;
};

static struct pausable_image *of_image(const struct pause_state *state, uint32_t image)
{
    return g_hash_table_lookup(state->images, GUINT_TO_POINTER(image));
}

struct pause_state *pause_state_new(struct record_sink *sink, const struct collect_options *options)
{
    struct pause_state *state = g_new(struct pause_state, 1);
    *state = (struct pause_state){
        .record_sink = sink,
        .options = options,
        .steps = steps_new(),
        .images = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .was_started = !options->deferred,
    };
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
    g_hash_table_unref(state->images);
    g_queue_clear(&state->ended);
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

static void start_image(struct pause_state *state, const struct image_start_record *start)
{
    const struct pausable_image *parent = of_image(state, start->parent);
    struct pausable_image *image = g_new0(struct pausable_image, 1);
    image->is_started = parent ? parent->is_started : !state->options->deferred;
    g_hash_table_insert(state->images, GUINT_TO_POINTER(start->id), image);
    update(state, start->id);
}

static void end_image(struct pause_state *state, uint32_t id)
{
    g_queue_push_tail(&state->ended, GUINT_TO_POINTER(id));
    if (state->ended.length <= MAX_ENDED)
        return;
    void *oldest = g_queue_pop_head(&state->ended);
    g_hash_table_remove(state->images, oldest);
    steps_forget(state->steps, GPOINTER_TO_UINT(oldest));
}

void pause_feed(struct pause_state *state, const struct record *record, const char *text)
{
    const GArray *stepped = steps_feed(state->steps, record, text);
    for (guint i = 0; stepped && i < stepped->len; i++)
        update(state, g_array_index(stepped, uint32_t, i));
    if (record->kind == RECORD_IMAGE_END)
        end_image(state, record->image_end.id);
    if (record->kind == RECORD_IMAGE_START)
        start_image(state, &record->image_start);
}

void pause_switch(struct pause_state *state, uint32_t image, bool is_started)
{
    state->was_started |= is_started;
    g_autoptr(GArray) family = steps_family(state->steps, image);
    FOR_EACH_IN (const uint32_t, id, family) {
        of_image(state, *id)->is_started = is_started;
        update(state, *id);
    }
}

const bool *pause_flag(const struct pause_state *state, uint32_t image)
{
    return &of_image(state, image)->is_paused;
}

bool pause_was_ever_on(const struct pause_state *state, uint32_t image)
{
    return of_image(state, image)->was_paused;
}
