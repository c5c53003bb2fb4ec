#include "collect/pipeline/symbolizer_thread.h"

#include "base/log.h"
#include "binary/symbolizer.h"

#define PROGRESS_PERIOD_US 100000

struct request {
    uint32_t frame;
    const struct module *module;
    uint64_t address;
    GArray *symbols; /* the answer */
};

struct namer {
    GThread *worker;         /* NULL until one could be started */
    GHashTable *symbolizers; /* by module; the worker's alone */
    GHashTable *changed;     /* the modules that have been noted for it */
    GAsyncQueue *requests;   /* the namer itself among them ends the worker */
    GAsyncQueue *answers;
    unsigned outstanding;
};

static void answer(struct namer *namer, struct request *request)
{
    struct symbolizer *symbolizer = g_hash_table_lookup(namer->symbolizers, request->module);
    if (!symbolizer) {
        struct debug_search search = {.root_fd = request->module->root_fd};
        symbolizer = symbolizer_new(request->module->file, &search);
        g_hash_table_insert(namer->symbolizers, (void *)request->module, symbolizer);
    }
    request->symbols = symbolizer_lookup(symbolizer, request->address);
    g_async_queue_push(namer->answers, request);
}

static void *work(void *context)
{
    struct namer *namer = context;
    for (void *request; (request = g_async_queue_pop(namer->requests)) != namer;)
        answer(namer, request);
    return NULL;
}

struct namer *namer_new(void)
{
    struct namer *namer = g_new0(struct namer, 1);
    namer->symbolizers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)symbolizer_free);
    namer->changed = g_hash_table_new(NULL, NULL);
    namer->answers = g_async_queue_new();
    namer->requests = g_async_queue_new();
    return namer;
}

void namer_free(struct namer *namer)
{
    if (namer->worker) {
        g_async_queue_push(namer->requests, namer);
        g_thread_join(namer->worker);
    }
    g_async_queue_unref(namer->requests);
    g_async_queue_unref(namer->answers);
    g_hash_table_unref(namer->symbolizers);
    g_hash_table_unref(namer->changed);
    g_free(namer);
}

void namer_ask(struct namer *namer, uint32_t frame, const struct module *module, uint64_t address)
{
    struct request *request = g_new(struct request, 1);
    *request = (struct request){frame, module, address, NULL};
    namer->outstanding++;
    g_async_queue_push(namer->requests, request);
    if (namer->outstanding == 1 && !namer->worker)
        namer->worker = g_thread_try_new("namer", work, namer, NULL);
}

static void write_answer(struct namer *namer, const struct request *request,
                         struct journal *journal)
{
    guint count = request->symbols->len;
    g_autofree struct source_location *locations = g_new(struct source_location, count);
    for (guint i = 0; i < count; i++) {
        const struct symbol *symbol = &g_array_index(request->symbols, struct symbol, i);
        locations[i] = (struct source_location){symbol->function, symbol->file, symbol->line};
    }
    const struct elf_file *file = request->module->file;
    if (count)
        journal_write(journal, RECORD_SYMBOL, symbol, request->frame, count, locations);
    else if (elf_file_has_changed(file) &&
             g_hash_table_add(namer->changed, (void *)request->module))
        journal_note(journal, NOTE_REMARK, 0,
                     "%s was written to while it was traced, so some of its frames have no names.",
                     elf_file_path(file));
}

void namer_deliver(struct namer *namer, struct journal *journal, bool wait)
{
    /* Where no thread can be had, as under `ulimit -u`, the events must wait. */
    for (void *request; !namer->worker && (request = g_async_queue_try_pop(namer->requests));)
        answer(namer, request);
    while (namer->outstanding) {
        g_autofree struct request *request =
            wait ? g_async_queue_timeout_pop(namer->answers, PROGRESS_PERIOD_US)
                 : g_async_queue_try_pop(namer->answers);
        if (wait)
            log_progress("naming frames, %u to go", namer->outstanding);
        if (request) {
            write_answer(namer, request, journal);
            g_array_unref(request->symbols);
            namer->outstanding--;
        } else if (!wait) {
            return;
        }
    }
    if (wait)
        log_progress_end();
}

bool namer_is_idle(const struct namer *namer)
{
    return !namer->outstanding;
}
