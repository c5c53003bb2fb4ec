/* What the program did, in a trace: steps, marks, ranges, launches, operators and Python calls. */
#include "analyzers/core/describe.h"
#include "output/export/trace_parts.h"

#define MAX_REMEMBERED_CALLS 8192

/* A range or an operator that has not ended. */
struct open_slice {
    uint64_t time, range;
    uint32_t name, device, thread;
    GList link; /* in its thread's queue */
};

struct span {
    uint64_t start, end;
};

struct thread {
    uint32_t id, range_lane, call_lane;
    GQueue ranges, operators;
    GArray *calls; /* struct span: those whose caller has not returned */
};

struct process {
    GHashTable *threads, *ranges; /* NULL until needed */
    uint32_t step_lane;
    uint64_t step_start;
};

struct activity {
    struct trace *trace;
    GArray *processes; /* by image */
};

static void free_slices(GQueue *slices)
{
    for (GList *link; (link = g_queue_pop_tail_link(slices));)
        g_free(link->data);
}

static void free_thread(void *pointer)
{
    struct thread *thread = pointer;
    free_slices(&thread->ranges);
    free_slices(&thread->operators);
    g_array_unref(thread->calls);
    g_free(thread);
}

static void clear_process(void *pointer)
{
    struct process *process = pointer;
    g_clear_pointer(&process->ranges, g_hash_table_unref);
    g_clear_pointer(&process->threads, g_hash_table_unref);
}

static void *start(struct trace *trace)
{
    return ANALYSIS_COPY(
        trace->analysis,
        (struct activity){trace,
                          analysis_slots(trace->analysis, sizeof(struct process), clear_process)});
}

static struct process *process_of(struct activity *activity, uint32_t image)
{
    struct process *process = SLOT(activity->processes, struct process, image);
    if (!process->threads) {
        process->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
        process->ranges = g_hash_table_new(g_int64_hash, g_int64_equal);
    }
    return process;
}

static struct thread *thread_of(struct activity *activity, uint32_t image, uint32_t id)
{
    GHashTable *threads = process_of(activity, image)->threads;
    struct thread *thread = g_hash_table_lookup(threads, GUINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new(struct thread, 1);
        *thread = (struct thread){id, .calls = g_array_new(FALSE, FALSE, sizeof(struct span))};
        g_hash_table_insert(threads, GUINT_TO_POINTER(id), thread);
    }
    return thread;
}

static uint32_t thread_lane(struct trace *trace, uint32_t image, const struct thread *thread,
                            const char *what)
{
    g_autofree char *name = g_strdup_printf("%s of thread %u", what, thread->id);
    return trace_add_lane(trace, image, name);
}

static const char *name_of(const struct trace *trace, uint32_t string)
{
    return catalog_launch_name(&trace->replay->catalog, string);
}

static json_object *device_args(const struct trace *trace, uint32_t device)
{
    return args_add_text(NULL, "device", catalog_text(&trace->replay->catalog, device));
}

static struct open_slice *open_slice(GQueue *queue, struct open_slice fields)
{
    struct open_slice *slice = g_memdup2(&fields, sizeof fields);
    slice->link.data = slice;
    g_queue_push_tail_link(queue, &slice->link);
    return slice;
}

/* A range that ends before a later one of its thread cannot nest, so it gets a track of its own. */
static void put_range(struct trace *trace, struct thread *thread, struct trace_event event,
                      bool nests)
{
    if (nests) {
        event.thread = thread->range_lane =
            thread->range_lane ?: thread_lane(trace, event.image, thread, "ranges");
    } else {
        event.phase = PHASE_ASYNC_BEGIN;
        trace_put(trace, event);
        event.phase = PHASE_ASYNC_END;
        event.time = event.end;
    }
    trace_put(trace, event);
}

static void end_range(struct activity *activity, uint32_t image, struct open_slice *range)
{
    struct trace *trace = activity->trace;
    struct thread *thread = thread_of(activity, image, range->thread);
    struct trace_event event = {PHASE_SLICE,
                                "range",
                                name_of(trace, range->name),
                                image,
                                .time = range->time,
                                .end = trace->replay->time,
                                .id = range->range};
    if (trace_clip(trace, &event))
        put_range(trace, thread, event, thread->ranges.tail == &range->link);
    g_hash_table_remove(process_of(activity, image)->ranges, &range->range);
    g_queue_unlink(&thread->ranges, &range->link);
    g_free(range);
}

static void put_mark(struct activity *activity, uint64_t time, const struct mark_record *mark)
{
    struct trace *trace = activity->trace;
    if (mark->kind == MARK_POINT)
        trace_put_clipped(trace,
                          (struct trace_event){PHASE_INSTANT, "mark", name_of(trace, mark->text),
                                               mark->image, mark->thread, .time = time});
    if (mark->kind != MARK_RANGE_START && mark->kind != MARK_RANGE_END)
        return;
    GHashTable *open = process_of(activity, mark->image)->ranges;
    struct open_slice *range = g_hash_table_lookup(open, &mark->range);
    if (range)
        end_range(activity, mark->image, range);
    if (mark->kind == MARK_RANGE_START) {
        range =
            open_slice(&thread_of(activity, mark->image, mark->thread)->ranges,
                       (struct open_slice){time, mark->range, mark->text, .thread = mark->thread});
        g_hash_table_insert(open, &range->range, range);
    }
}

static void end_operator(struct trace *trace, uint32_t image, struct thread *thread)
{
    g_autofree struct open_slice *slice = g_queue_pop_tail_link(&thread->operators)->data;
    trace_put_clipped(trace,
                      (struct trace_event){PHASE_SLICE, "operator", name_of(trace, slice->name),
                                           image, thread->id, slice->time, trace->replay->time,
                                           .args = device_args(trace, slice->device)});
}

static void put_launch(struct activity *activity, uint64_t time, const struct launch_record *launch)
{
    static const char *const CATEGORIES[] = {
        [LAUNCH_KERNEL] = "kernel", [LAUNCH_COPY] = "copy", [LAUNCH_FILL] = "fill"};
    struct trace *trace = activity->trace;
    if (launch->kind < G_N_ELEMENTS(CATEGORIES)) {
        json_object *args = device_args(trace, launch->device);
        if (launch->kind != LAUNCH_KERNEL)
            args_add_number(args, "bytes", launch->bytes);
        trace_put_clipped(trace, (struct trace_event){PHASE_INSTANT, CATEGORIES[launch->kind],
                                                      name_of(trace, launch->name), launch->image,
                                                      launch->thread, time, .args = args});
        return;
    }
    struct thread *thread = thread_of(activity, launch->image, launch->thread);
    if (launch->kind == LAUNCH_OPERATOR)
        open_slice(&thread->operators,
                   (struct open_slice){time, .name = launch->name, .device = launch->device});
    else if (thread->operators.length)
        end_operator(trace, launch->image, thread);
}

/*
 * A call's end and its duration come from two clocks, so its start can fall within an earlier call.
 * It moves to the nearer end of that one.
 */
static struct span nest_call(GArray *calls, struct span call)
{
    while (calls->len) {
        struct span last = g_array_index(calls, struct span, calls->len - 1);
        if (last.end <= call.start)
            break;
        if (last.start + (last.end - last.start) / 2 < call.start) {
            call.start = last.end;
            break;
        }
        call.start = MIN(call.start, last.start);
        g_array_set_size(calls, calls->len - 1);
    }
    if (calls->len == MAX_REMEMBERED_CALLS)
        g_array_remove_range(calls, MAX_REMEMBERED_CALLS / 4, MAX_REMEMBERED_CALLS / 2);
    g_array_append_val(calls, call);
    return call;
}

static void put_call(struct activity *activity, uint64_t time, const struct call_record *call)
{
    struct trace *trace = activity->trace;
    struct thread *thread = thread_of(activity, call->image, call->thread);
    thread->call_lane =
        thread->call_lane ?: thread_lane(trace, call->image, thread, "Python calls");
    uint64_t start = time - MIN(time, call->duration);
    struct span span = nest_call(thread->calls, (struct span){start - start % NS_PER_US, time});
    g_autofree char *source =
        g_strdup_printf("%s:%u", catalog_text(&trace->replay->catalog, call->file), call->line);
    trace_put_clipped(trace,
                      (struct trace_event){PHASE_SLICE, "python", name_of(trace, call->function),
                                           call->image, thread->call_lane, span.start, span.end,
                                           .args = args_add_text(NULL, "source", source)});
}

/* It explains a pause in the process's events. */
static void put_heap_snapshot(struct trace *trace, const struct heap_snapshot_record *snapshot)
{
    json_object *args = args_add_number(NULL, "pause (ns)", snapshot->pause);
    args_add_number(args_add_number(args, "blocks", snapshot->blocks), "bytes", snapshot->bytes);
    trace_put_clipped(trace,
                      (struct trace_event){PHASE_INSTANT, "heap snapshot", "heap snapshot",
                                           snapshot->image, .time = snapshot->time, .args = args});
}

static void put_failure(struct trace *trace, uint64_t time, const struct allocation_record *request)
{
    const struct ledger *ledger = replay_ledger(trace->replay, request->ledger);
    if (!choice_has_ledger(trace->choice, trace->replay, ledger))
        return;
    g_autofree char *title = describe_total(ledger->total),
                    *name = g_strconcat("failure in ", title, NULL);
    trace_put_clipped(
        trace, (struct trace_event){PHASE_INSTANT, "failure", name, ledger->image, request->thread,
                                    time, .args = args_add_number(NULL, "bytes", request->size)});
}

static void end_operators(struct activity *activity, uint32_t image)
{
    g_autoptr(GList) threads = g_hash_table_get_values(process_of(activity, image)->threads);
    for (const GList *each = threads; each; each = each->next)
        while (((struct thread *)each->data)->operators.length)
            end_operator(activity->trace, image, each->data);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct activity *activity = state;
    struct trace *trace = activity->trace;
    const struct checkpoint_record *checkpoint = &replay->catalog.checkpoint;
    switch (record->kind) {
    case RECORD_IMAGE_START:
        SLOT(activity->processes, struct process, record->image_start.id)->step_start =
            MAX(record->time, checkpoint->steps ? checkpoint->end_time : 0);
        break;
    case RECORD_MARK:
        put_mark(activity, record->time, &record->mark);
        break;
    case RECORD_LAUNCH:
        put_launch(activity, record->time, &record->launch);
        break;
    case RECORD_CALL:
        put_call(activity, record->time, &record->call);
        break;
    case RECORD_FAILURE:
        put_failure(trace, record->time, &record->allocation);
        break;
    case RECORD_SNAPSHOT:
        trace_put_clipped(trace, (struct trace_event){
                                     PHASE_INSTANT, "snapshot",
                                     name_of(trace, record->snapshot.name), record->snapshot.image,
                                     record->snapshot.thread, .time = record->time});
        break;
    case RECORD_HEAP_SNAPSHOT:
        put_heap_snapshot(trace, &record->heap_snapshot);
        break;
    case RECORD_PAUSE:
        /* Their ends will not be recorded. */
        end_operators(activity, record->pause.image);
        break;
    default:
        break;
    }
}

static void put_step(struct activity *activity, uint32_t image, uint32_t step, const char *suffix)
{
    struct trace *trace = activity->trace;
    struct process *process = process_of(activity, image);
    g_autofree char *name = g_strdup_printf("step %u%s", step, suffix);
    process->step_lane = process->step_lane ?: trace_add_lane(trace, image, "steps");
    trace_put_clipped(trace,
                      (struct trace_event){PHASE_SLICE, "step", name, image, process->step_lane,
                                           process->step_start, .end = trace->replay->time});
    process->step_start = trace->replay->time;
}

static void step_ended(void *state, G_GNUC_UNUSED const struct replay *replay, uint32_t image,
                       uint32_t step)
{
    put_step(state, image, step, "");
}

static void image_ended(void *state, uint32_t image)
{
    struct activity *activity = state;
    const char *name = catalog_image(&activity->trace->replay->catalog, image)->name;
    trace_put(activity->trace, (struct trace_event){PHASE_METADATA, NULL, "process_name", image,
                                                    .args = args_add_text(NULL, "name", name)});
    uint32_t step = replay_step(activity->trace->replay, image);
    if (step > 1)
        put_step(activity, image, step, " (unfinished)");
    end_operators(activity, image);
    g_autoptr(GList) threads = g_hash_table_get_values(process_of(activity, image)->threads);
    for (const GList *each = threads; each; each = each->next)
        for (GQueue *ranges = &((struct thread *)each->data)->ranges; ranges->length;)
            end_range(activity, image, g_queue_peek_tail(ranges));
    clear_process(process_of(activity, image));
}

const struct trace_part trace_activity = {
    .start = start, .record = note_record, .step_ended = step_ended, .image_ended = image_ended};
