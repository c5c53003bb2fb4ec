#include "collect/ledgers/symbolizer_thread.h"

#include "base/log.h"
#include "binary/symbolizer.h"

#define PROGRESS_PERIOD_US 100000

struct request {
    uint32_t frame;
    const struct module *module;
    uint64_t address;
    GArray *symbols; /* the answer */
};

struct symbolizer_thread {
    GThread *worker;         /* NULL until one could be started */
    GHashTable *symbolizers; /* by module; the worker's alone */
    GHashTable *changed;     /* the modules that have been noted for it */
    GAsyncQueue *requests;   /* the symbolizer thread itself among them ends the worker */
    GAsyncQueue *answers;
    unsigned outstanding;
};

static void answer(struct symbolizer_thread *symbolizer_thread, struct request *request)
{
    struct symbolizer *symbolizer =
        g_hash_table_lookup(symbolizer_thread->symbolizers, request->module);
    if (!symbolizer) {
        struct debug_search search = {.root_fd = request->module->root_fd};
        symbolizer = symbolizer_new(request->module->file, &search);
        g_hash_table_insert(symbolizer_thread->symbolizers, (void *)request->module, symbolizer);
    }
    request->symbols = symbolizer_lookup(symbolizer, request->address);
    g_async_queue_push(symbolizer_thread->answers, request);
}

static void *work(void *context)
{
    struct symbolizer_thread *symbolizer_thread = context;
    for (void *request;
         (request = g_async_queue_pop(symbolizer_thread->requests)) != symbolizer_thread;)
        answer(symbolizer_thread, request);
    return NULL;
}

struct symbolizer_thread *symbolizer_thread_new(void)
{
    struct symbolizer_thread *symbolizer_thread = g_new0(struct symbolizer_thread, 1);
    symbolizer_thread->symbolizers =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)symbolizer_free);
    symbolizer_thread->changed = g_hash_table_new(NULL, NULL);
    symbolizer_thread->answers = g_async_queue_new();
    symbolizer_thread->requests = g_async_queue_new();
    return symbolizer_thread;
}

void symbolizer_thread_free(struct symbolizer_thread *symbolizer_thread)
{
    if (symbolizer_thread->worker) {
        g_async_queue_push(symbolizer_thread->requests, symbolizer_thread);
        g_thread_join(symbolizer_thread->worker);
    }
    g_async_queue_unref(symbolizer_thread->requests);
    g_async_queue_unref(symbolizer_thread->answers);
    g_hash_table_unref(symbolizer_thread->symbolizers);
    g_hash_table_unref(symbolizer_thread->changed);
    g_free(symbolizer_thread);
}

void symbolizer_thread_ask(struct symbolizer_thread *symbolizer_thread, uint32_t frame,
                           const struct module *module, uint64_t address)
{
    struct request *request = g_new(struct request, 1);
    *request = (struct request){frame, module, address, NULL};
    symbolizer_thread->outstanding++;
    g_async_queue_push(symbolizer_thread->requests, request);
    if (symbolizer_thread->outstanding == 1 && !symbolizer_thread->worker)
        symbolizer_thread->worker = g_thread_try_new("namer", work, symbolizer_thread, NULL);
}

static void write_answer(struct symbolizer_thread *symbolizer_thread, const struct request *request,
                         struct record_sink *record_sink)
{
    guint count = request->symbols->len;
    g_autofree struct source_location *locations = g_new(struct source_location, count);
    for (guint i = 0; i < count; i++) {
        const struct symbol *symbol = &g_array_index(request->symbols, struct symbol, i);
        locations[i] = (struct source_location){symbol->function, symbol->file, symbol->line};
    }
    const struct elf_file *file = request->module->file;
    if (count)
        record_sink_write(record_sink, RECORD_SYMBOL, symbol, request->frame, count, locations);
    else if (elf_file_has_changed(file) &&
             g_hash_table_add(symbolizer_thread->changed, (void *)request->module))
        record_sink_note(
            record_sink, NOTE_REMARK, 0,
            "%s was written to while it was traced, so some of its frames have no names.",
            elf_file_path(file));
}

void symbolizer_thread_deliver(struct symbolizer_thread *symbolizer_thread,
                               struct record_sink *record_sink, bool wait)
{
    /* Where no thread can be had, as under `ulimit -u`, the events must wait. */
    for (void *request; !symbolizer_thread->worker &&
                        (request = g_async_queue_try_pop(symbolizer_thread->requests));)
        answer(symbolizer_thread, request);
    while (symbolizer_thread->outstanding) {
        g_autofree struct request *request =
            wait ? g_async_queue_timeout_pop(symbolizer_thread->answers, PROGRESS_PERIOD_US)
                 : g_async_queue_try_pop(symbolizer_thread->answers);
        if (wait)
            log_progress("naming frames, %u to go", symbolizer_thread->outstanding);
        if (request) {
            write_answer(symbolizer_thread, request, record_sink);
            g_array_unref(request->symbols);
            symbolizer_thread->outstanding--;
        } else if (!wait) {
            return;
        }
    }
    if (wait)
        log_progress_end();
}

bool symbolizer_thread_is_idle(const struct symbolizer_thread *symbolizer_thread)
{
    return !symbolizer_thread->outstanding;
}
