#include "collect/ledgers/pause.h"

#include "collect/options/step_list.h"
#include "session/steps.h"

struct gated_image {
    uint32_t parent;
    bool is_running, is_started, is_paused;
};

struct gate {
    struct journal *journal;
    const struct collect_options *options;
    struct steps *steps;
    GArray *images; /* by id; entry 0 is the parent of those that have none */
    bool was_started, has_recorded, has_paused;
};

static struct gated_image *of_image(const struct gate *gate, uint32_t image)
{
    return &g_array_index(gate->images, struct gated_image, image);
}

struct gate *gate_new(struct journal *journal, const struct collect_options *options)
{
    struct gate *gate = g_new(struct gate, 1);
    *gate = (struct gate){
        .journal = journal,
        .options = options,
        .steps = steps_new(),
        .images = g_array_new(FALSE, FALSE, sizeof(struct gated_image)),
        .was_started = !options->deferred,
    };
    g_array_append_val(gate->images, (struct gated_image){.is_started = !options->deferred});
    return gate;
}

static void note_pauses(const struct gate *gate)
{
    if (gate->has_recorded)
        journal_note(gate->journal, NOTE_REMARK, 0,
                     "Recording was paused for part of the run, as asked. What was allocated then "
                     "is in no figure.");
    else if (!gate->was_started)
        journal_note(gate->journal, NOTE_GAP, 0,
                     "Nothing was recorded: recording was deferred, and the program never called "
                     "memtrace.start() or memtrace_start().");
    else
        journal_note(
            gate->journal, NOTE_GAP, 0,
            "Nothing was recorded: the program finished %u steps, and none of --steps %s came %s.",
            steps_finished(gate->steps), gate->options->steps_text,
            gate->options->deferred ? "between its start and its stop" : "about");
}

void gate_finish(struct gate *gate)
{
    if (gate->has_paused)
        note_pauses(gate);
    steps_free(gate->steps);
    g_array_unref(gate->images);
    g_free(gate);
}

static void update(struct gate *gate, uint32_t id)
{
    struct gated_image *image = of_image(gate, id);
    const GArray *wanted = gate->options->steps;
    bool is_paused =
        !image->is_started || (wanted && !step_list_holds(wanted, steps_current(gate->steps, id)));
    gate->has_paused |= is_paused;
    gate->has_recorded |= !is_paused;
    if (is_paused != image->is_paused)
        journal_write(gate->journal, RECORD_PAUSE, pause, id, is_paused);
    image->is_paused = is_paused;
}

void gate_feed(struct gate *gate, const struct record *record, const char *text)
{
    const GArray *stepped = steps_feed(gate->steps, record, text);
    for (guint i = 0; stepped && i < stepped->len; i++)
        update(gate, g_array_index(stepped, uint32_t, i));
    if (record->kind == RECORD_IMAGE_END)
        of_image(gate, record->image_end.id)->is_running = false;
    if (record->kind == RECORD_IMAGE_START) {
        uint32_t parent = record->image_start.parent;
        struct gated_image image = {parent, true, of_image(gate, parent)->is_started, false};
        g_array_append_val(gate->images, image);
        update(gate, record->image_start.id);
    }
}

static bool is_or_descends_from(const struct gate *gate, uint32_t image, uint32_t ancestor)
{
    while (image > ancestor)
        image = of_image(gate, image)->parent;
    return image == ancestor;
}

void gate_switch(struct gate *gate, uint32_t image, bool is_started)
{
    gate->was_started |= is_started;
    for (uint32_t id = image; id < gate->images->len; id++) {
        if (of_image(gate, id)->is_running && is_or_descends_from(gate, id, image)) {
            of_image(gate, id)->is_started = is_started;
            update(gate, id);
        }
    }
}

bool gate_is_paused(const struct gate *gate, uint32_t image)
{
    return of_image(gate, image)->is_paused;
}
