#include "collect/ledgers/symbolizer_thread.h"

#include "base/log.h"
#include "process/symbolizers.h"

#define PROGRESS_PERIOD_US 100000

struct request {
    uint32_t frame;
    const struct module *module;
    uint64_t address;
    GArray *symbols; /* the answer */
    char *missing_file;
};

struct symbolizer_thread {
    GThread *worker;                 /* NULL until one could be started */
    struct symbolizers *symbolizers; /* the worker's alone */
    GAsyncQueue *requests;           /* the symbolizer thread itself among them ends the worker */
    GAsyncQueue *answers;
    unsigned outstanding;
};

static void answer(struct symbolizer_thread *thread, struct request *request)
{
    struct symbolizer *symbolizer = symbolizers_get(thread->symbolizers, request->module);
    bool was_complete = !symbolizer_missing_file(symbolizer);
    request->symbols = symbolizer_lookup(symbolizer, request->address);
    request->missing_file = was_complete ? g_strdup(symbolizer_missing_file(symbolizer)) : NULL;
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
    symbolizers_free(thread->symbolizers);
    g_free(thread);
}

void symbolizer_thread_ask(struct symbolizer_thread *thread, uint32_t frame,
                           const struct module *module, uint64_t address)
{
    struct request *request = g_new(struct request, 1);
    *request = (struct request){frame, module, .address = address};
    thread->outstanding++;
    g_async_queue_push(thread->requests, request);
    if (thread->outstanding == 1 && !thread->worker)
        thread->worker = g_thread_try_new("symbolizer", work, thread, NULL);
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
            write_answer(request, sink);
            g_array_unref(request->symbols);
            g_free(request->missing_file);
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
