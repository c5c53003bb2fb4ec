#include "collect/ledgers/symbolizer_thread.h"

#include "base/log.h"
#include "process/module_table.h"
#include "process/symbolizers.h"
#include "process/time_zone_code.h"

#define PROGRESS_PERIOD_US 100000
#define PERF_MAP_PERIOD_US 1000000

struct request {
    uint32_t frame;
    const struct module *module;
    uint64_t address;
    GArray *symbols; /* the answer */
    char *missing_file;
    /* In place of the above; `symbols` then holds struct named_frame. */
    struct generated_code *generated;
    bool is_last;
};

struct symbolizer_thread {
    GThread *worker;                 /* NULL until one could be started */
    struct symbolizers *symbolizers; /* the worker's alone */
    struct module_table *time_zones; /* likewise: struct address_span */
    GAsyncQueue *requests;           /* the symbolizer thread itself among them ends the worker */
    GAsyncQueue *answers;
    unsigned outstanding;
    GHashTable *followed; /* a set of struct generated_code */
    gint64 next_perf_maps;
};

static void name_if_time_zone(struct symbolizer_thread *thread, struct request *request)
{
    struct address_span *span = module_table_find(thread->time_zones, request->module);
    if (!span) {
        span = g_new(struct address_span, 1);
        *span = time_zone_code_find(request->module->file);
        module_table_add(thread->time_zones, request->module, span);
    }
    if (request->address < span->start || request->address >= span->end)
        return;
    struct source_location name = {g_strdup(TIME_ZONE_FUNCTION), g_strdup(""), 0};
    g_array_append_val(request->symbols, name);
}

static void look_up(struct symbolizer_thread *thread, struct request *request)
{
    struct symbolizer *symbolizer = symbolizers_get(thread->symbolizers, request->module);
    bool was_complete = !symbolizer_missing_file(symbolizer);
    request->symbols = symbolizer_lookup(symbolizer, request->address);
    if (!request->symbols->len)
        name_if_time_zone(thread, request);
    request->missing_file = was_complete ? g_strdup(symbolizer_missing_file(symbolizer)) : NULL;
}

static void answer(struct symbolizer_thread *thread, struct request *request)
{
    if (request->generated)
        request->symbols = generated_code_name(request->generated, request->is_last);
    else
        look_up(thread, request);
    if (request->is_last)
        generated_code_free(request->generated);
    g_async_queue_push(thread->answers, request);
}

static void *work(void *context)
{
    struct symbolizer_thread *thread = context;
    for (void *request; (request = g_async_queue_pop(thread->requests)) != thread;)
        answer(thread, request);
    return NULL;
}

struct symbolizer_thread *symbolizer_thread_new(void)
{
    struct symbolizer_thread *thread = g_new0(struct symbolizer_thread, 1);
    thread->symbolizers = symbolizers_new(NULL);
    thread->time_zones = module_table_new(g_free);
    thread->followed = g_hash_table_new(NULL, NULL);
    thread->answers = g_async_queue_new();
    thread->requests = g_async_queue_new();
    return thread;
}

void symbolizer_thread_free(struct symbolizer_thread *thread)
{
    if (thread->worker) {
        g_async_queue_push(thread->requests, thread);
        g_thread_join(thread->worker);
    }
    g_async_queue_unref(thread->requests);
    g_async_queue_unref(thread->answers);
    g_hash_table_unref(thread->followed);
    module_table_free(thread->time_zones);
    symbolizers_free(thread->symbolizers);
    g_free(thread);
}

static void submit(struct symbolizer_thread *thread, struct request request)
{
    thread->outstanding++;
    g_async_queue_push(thread->requests, g_memdup2(&request, sizeof request));
    if (thread->outstanding == 1 && !thread->worker)
        thread->worker = g_thread_try_new("symbolizer", work, thread, NULL);
}

void symbolizer_thread_ask(struct symbolizer_thread *thread, uint32_t frame,
                           const struct module *module, uint64_t address)
{
    submit(thread, (struct request){frame, module_ref(module), .address = address});
}

void symbolizer_thread_follow(struct symbolizer_thread *thread, struct generated_code *code)
{
    g_hash_table_add(thread->followed, code);
}

void symbolizer_thread_drop(struct symbolizer_thread *thread, struct generated_code *code)
{
    if (g_hash_table_remove(thread->followed, code))
        submit(thread, (struct request){.generated = code, .is_last = true});
}

static void read_perf_maps(struct symbolizer_thread *thread, bool is_last)
{
    gint64 now = g_get_monotonic_time();
    if (!is_last && (now < thread->next_perf_maps || thread->outstanding))
        return;
    thread->next_perf_maps = now + PERF_MAP_PERIOD_US;
    GHashTableIter each;
    g_hash_table_iter_init(&each, thread->followed);
    for (void *code; g_hash_table_iter_next(&each, &code, NULL);)
        submit(thread, (struct request){.generated = code, .is_last = is_last});
    if (is_last)
        g_hash_table_remove_all(thread->followed);
}

static void write_generated(const struct request *request, struct record_sink *sink)
{
    for (guint i = 0; i < request->symbols->len; i++) {
        struct named_frame *frame = &g_array_index(request->symbols, struct named_frame, i);
        record_sink_write(sink, RECORD_SYMBOL, symbol, frame->id, 1, &frame->location);
    }
}

static void write_answer(const struct request *request, struct record_sink *sink)
{
    guint count = request->symbols->len;
    const struct elf_file *file = request->module->file;
    if (request->missing_file)
        notes_add(sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
                  "%s, the split debug information of %s, is missing or from another build, so an "
                  "inlined function's lines appear under its caller's name. Put the .dwo files or "
                  "the .dwp file beside the binary, and record again.",
                  request->missing_file, elf_file_path(file));
    if (count)
        record_sink_write(sink, RECORD_SYMBOL, symbol, request->frame, count,
                          (struct source_location *)request->symbols->data);
    else if (elf_file_has_changed(file))
        notes_add(sink->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
                  "%s was written to while it was traced, so some of its frames have no names.",
                  elf_file_path(file));
}

void symbolizer_thread_deliver(struct symbolizer_thread *thread, struct record_sink *sink,
                               bool wait)
{
    read_perf_maps(thread, wait);
    /* Where no thread can be had, as under `ulimit -u`, the events must wait. */
    for (void *request; !thread->worker && (request = g_async_queue_try_pop(thread->requests));)
        answer(thread, request);
    while (thread->outstanding) {
        g_autofree struct request *request =
            wait ? g_async_queue_timeout_pop(thread->answers, PROGRESS_PERIOD_US)
                 : g_async_queue_try_pop(thread->answers);
        if (wait)
            log_progress("naming frames, %u to go", thread->outstanding);
        if (request) {
            (request->generated ? write_generated : write_answer)(request, sink);
            g_array_unref(request->symbols);
            g_free(request->missing_file);
            g_clear_pointer(&request->module, module_unref);
            thread->outstanding--;
        } else if (!wait) {
            return;
        }
    }
    if (wait)
        log_progress_end();
}

bool symbolizer_thread_is_idle(const struct symbolizer_thread *thread)
{
    return !thread->outstanding;
}
