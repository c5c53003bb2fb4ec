#include "output/export/trace_events.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

#define STYLE (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
/* Linux gives no thread an ID this high. */
#define FIRST_LANE 5000000

static json_object *add(json_object *object, const char *key, json_object *value)
{
    object = object ?: json_object_new_object();
    json_object_object_add(object, key, value);
    return object;
}

static json_object *text_value(const char *text)
{
    g_autofree char *printable = text_printable(text);
    return json_object_new_string(printable);
}

json_object *args_add_text(json_object *args, const char *key, const char *text)
{
    return add(args, key, text_value(text));
}

json_object *args_add_number(json_object *args, const char *key, uint64_t number)
{
    return add(args, key, json_object_new_uint64(number));
}

static json_object *microseconds(uint64_t time)
{
    if (time % NS_PER_US == 0)
        return json_object_new_uint64(time / NS_PER_US);
    char digits[32];
    snprintf(digits, sizeof digits, "%" PRIu64 ".%03" PRIu64, time / NS_PER_US, time % NS_PER_US);
    return json_object_new_double_s((double)time / NS_PER_US, digits);
}

static void write_value(struct trace *trace, const char *before, json_object *value)
{
    fputs_unlocked(before, trace->stream);
    fputs_unlocked(json_object_to_json_string_ext(value, STYLE), trace->stream);
    json_object_put(value);
}

void trace_begin(struct trace *trace)
{
    fputs("{\"traceEvents\":[", trace->stream);
}

void trace_put(struct trace *trace, struct trace_event event)
{
    const struct image *image = catalog_image(&trace->replay->catalog, event.image);
    struct window window = trace->replay->window;
    if (!choice_has_image(trace->choice, image) || image->start_time > window.to ||
        image->end_time < window.from) {
        json_object_put(event.args);
        return;
    }
    json_object *object = add(NULL, "ph", json_object_new_string((char[]){event.phase, '\0'}));
    args_add_text(object, "name", event.name);
    if (event.category)
        add(object, "cat", json_object_new_string(event.category));
    args_add_number(object, "pid", image->pid);
    args_add_number(object, "tid", event.thread ?: image->pid);
    add(object, "ts", microseconds(event.time));
    if (event.phase == PHASE_SLICE)
        add(object, "dur", microseconds(event.end - event.time));
    if (event.phase == PHASE_INSTANT)
        add(object, "s", json_object_new_string(event.thread ? "t" : "p"));
    if (event.phase == PHASE_ASYNC_BEGIN || event.phase == PHASE_ASYNC_END) {
        g_autofree char *id = g_strdup_printf("0x%" PRIx64, event.id);
        add(object, "id2", args_add_text(NULL, "local", id));
    }
    if (event.args)
        add(object, "args", event.args);
    write_value(trace, trace->event_count++ ? ",\n" : "\n", object);
}

bool trace_clip(const struct trace *trace, struct trace_event *event)
{
    uint64_t start = event->time, end = MAX(start, event->end);
    event->time = MAX(start, trace->replay->window.from);
    event->end = MIN(end, trace->replay->window.to);
    return event->time < event->end || (event->time == event->end && start == end);
}

void trace_put_clipped(struct trace *trace, struct trace_event event)
{
    if (trace_clip(trace, &event))
        trace_put(trace, event);
    else
        json_object_put(event.args);
}

uint32_t trace_add_lane(struct trace *trace, uint32_t image, const char *name)
{
    uint32_t lane = FIRST_LANE + trace->lane_count++;
    trace_put(trace, (struct trace_event){PHASE_METADATA, NULL, "thread_name", image, lane,
                                          .args = args_add_text(NULL, "name", name)});
    return lane;
}

void trace_end(struct trace *trace, const GPtrArray *caveats)
{
    json_object *notes = json_object_new_array();
    for (guint i = 0; i < caveats->len; i++)
        json_object_array_add(notes, text_value(caveats->pdata[i]));
    json_object *about =
        add(NULL, "complete", json_object_new_boolean(replay_is_complete(trace->replay)));
    write_value(trace, "\n],\n\"metadata\":", add(about, "notes", notes));
    fputs("}\n", trace->stream);
}
