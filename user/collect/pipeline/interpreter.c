#include "collect/pipeline/interpreter.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/control.h"
#include "abi/trap.h"
#include "collect/ledgers/blocks.h"
#include "collect/ledgers/device_state.h"
#include "collect/ledgers/pages.h"
#include "collect/ledgers/pause.h"
#include "collect/ledgers/stacks.h"
#include "collect/pipeline/mem_accesses.h"
#include "session/layers.h"
#include "unwind/walk.h"

struct recorded_image {
    uint32_t id, pid;
    bool has_shut_down;
    const bool *is_paused;
    enum image_origin origin;
    struct code_view view;
    GArray *regions; /* until the page ledger is made */
    uint64_t start_brk;
    struct filter filter;
    /* Each is made when first needed. */
    struct block_ledger *heap;
    struct page_ledger *pages;
    struct device_state *device_state;
    struct mem_accesses *mem_accesses;
    uint32_t heap_ledger, page_ledger;
    GArray *may_throw;  /* struct call: entered, with the stack that their return will not bring */
    GHashTable *copies; /* by thread: MAX_COPIES of struct call_copy, for its next event */
};

struct interpreter {
    struct record_sink *record_sink;
    const struct probe_table *table;
    const struct collect_options *options;
    struct stack_table *stacks;
    struct spool *spool;
    struct pause_state *pause_state;
    struct address_map *images;        /* from id to a pointer; only those that have not ended */
    struct recorded_image *last_image; /* of an event; or NULL */
    unsigned notices;
};

/* NULL once it has ended. */
static struct recorded_image *find_image(const struct interpreter *interpreter, uint32_t id)
{
    struct recorded_image **image = address_map_find(interpreter->images, id);
    return image ? *image : NULL;
}

/* Start with `*position` 0. */
static struct recorded_image *next_image(const struct interpreter *interpreter, size_t *position)
{
    uint64_t id;
    struct recorded_image **image = address_map_next(interpreter->images, position, &id);
    return image ? *image : NULL;
}

static void free_image(struct recorded_image *image)
{
    g_clear_pointer(&image->heap, block_ledger_free);
    g_clear_pointer(&image->device_state, device_state_free);
    g_clear_pointer(&image->mem_accesses, mem_accesses_free);
    g_clear_pointer(&image->pages, page_ledger_free);
    g_clear_pointer(&image->regions, g_array_unref);
    if (image->filter.release)
        image->filter.release(image->filter.owner);
    g_array_unref(image->may_throw);
    g_hash_table_unref(image->copies);
    code_view_set(&image->view, NULL);
    g_free(image);
}

struct interpreter *interpreter_new(struct record_sink *sink,
                                    struct symbolizer_thread *symbolizer_thread,
                                    const struct probe_table *table,
                                    const struct collect_options *options)
{
    struct interpreter *interpreter = g_new(struct interpreter, 1);
    *interpreter = (struct interpreter){
        .record_sink = sink,
        .table = table,
        .options = options,
        .stacks = stack_table_new(sink, symbolizer_thread),
        .pause_state = pause_state_new(sink, options),
        .images = address_map_new(sizeof(struct recorded_image *)),
    };
    interpreter->spool = spool_new(sink, interpreter->stacks, options);
    return interpreter;
}

void interpreter_close(struct interpreter *interpreter)
{
    pause_finish(g_steal_pointer(&interpreter->pause_state));
}

void interpreter_free(struct interpreter *interpreter)
{
    size_t position = 0;
    for (struct recorded_image *image; (image = next_image(interpreter, &position));)
        free_image(image);
    address_map_free(interpreter->images);
    spool_free(interpreter->spool);
    stack_table_free(interpreter->stacks);
    g_free(interpreter);
}

void interpreter_start_image(struct interpreter *interpreter, const struct image_start *start)
{
    struct recorded_image *image = g_new(struct recorded_image, 1);
    *image = (struct recorded_image){
        .id = start->record.id,
        .pid = start->record.pid,
        .origin = start->record.origin,
        .view.pid = (pid_t)start->record.pid,
        .regions = g_array_ref(start->regions),
        .start_brk = start->start_brk,
        .may_throw = g_array_new(FALSE, FALSE, sizeof(struct call)),
        .copies = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    code_view_set(&image->view, g_array_new(FALSE, FALSE, sizeof(struct code_range)));
    bool added;
    *(struct recorded_image **)address_map_insert(interpreter->images, image->id, &added) = image;
    g_assert(added);
    struct record record = {RECORD_IMAGE_START, interpreter->record_sink->time,
                            .image_start = start->record};
    session_writer_append(interpreter->record_sink->writer, &record);
    pause_feed(interpreter->pause_state, &record, NULL);
    image->is_paused = pause_flag(interpreter->pause_state, image->id);
}

void interpreter_set_filter(struct interpreter *interpreter, uint32_t id,
                            const struct filter *filter)
{
    find_image(interpreter, id)->filter = *filter;
}

void interpreter_set_spool(struct interpreter *interpreter, struct spool_folder folder)
{
    spool_set_folder(interpreter->spool, folder);
}

void interpreter_set_code(struct interpreter *interpreter, uint32_t id, GArray *code)
{
    struct recorded_image *image = find_image(interpreter, id);
    code_view_set(&image->view, code);
    for (guint i = 0; i < code->len; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        if (range->is_new && range->module)
            record_sink_write(interpreter->record_sink, RECORD_MODULE_MAP, module_map, id,
                              range->module->id, range->start, range->end, range->bias);
    }
}

void interpreter_drop_module(struct interpreter *interpreter, uint32_t module)
{
    stack_table_drop_module(interpreter->stacks, module);
}

static void keep_copy(struct recorded_image *image, uint32_t thread, const struct event *event)
{
    struct call_copy *copies = g_hash_table_lookup(image->copies, GUINT_TO_POINTER(thread));
    if (!copies) {
        copies = g_new(struct call_copy, MAX_COPIES);
        for (int i = 0; i < MAX_COPIES; i++)
            copies[i].size = 0;
        g_hash_table_insert(image->copies, GUINT_TO_POINTER(thread), copies);
    }
    struct call_copy *copy = &copies[event->header.kept_frames % MAX_COPIES];
    copy->size = event->header.frame_count * sizeof *event->words;
    memcpy(copy->words, event->words, copy->size);
    copy->words[event->header.frame_count] = 0;
}

static G_NO_INLINE void enter_in_device_state(struct interpreter *interpreter,
                                              struct recorded_image *image, struct call *call)
{
    static const struct call_copy NO_COPIES[MAX_COPIES];
    if (!image->device_state)
        image->device_state = device_state_new(interpreter->record_sink, interpreter->pause_state,
                                               image->id, (pid_t)image->pid, interpreter->options);
    void *thread = GUINT_TO_POINTER(call->thread);
    call->copies = g_hash_table_lookup(image->copies, thread) ?: NO_COPIES;
    call->spool = interpreter->spool;
    call->code = image->view.code;
    device_state_enter(image->device_state, call);
    g_hash_table_remove(image->copies, thread);
}

static bool keeps_details(const struct collect_options *options)
{
    return (options->takes_snapshots || options->expects_snapshot_requests ||
            options->debugger_ops || options->keep_text) &&
           (options->layers & 1U << LAYER_HEAP);
}

static void enter_in_heap(struct interpreter *interpreter, struct recorded_image *image,
                          const struct call *call)
{
    const struct capture_settings *settings = &interpreter->options->capture;
    if (G_UNLIKELY(!image->heap)) {
        image->heap_ledger =
            record_sink_define_ledger(interpreter->record_sink, image->id, LAYER_HEAP, HOST_DEVICE);
        image->heap = block_ledger_new(interpreter->record_sink, image->heap_ledger,
                                       settings->threshold ? image->filter.cells : NULL);
        if (keeps_details(interpreter->options))
            block_ledger_keep_details(image->heap);
    }
    block_ledger_apply(image->heap, call);
}

static void enter_in_pages(struct record_sink *sink, struct recorded_image *image,
                           const struct call *call)
{
    if (!image->pages) {
        image->page_ledger = record_sink_define_ledger(sink, image->id, LAYER_MAPPING, HOST_DEVICE);
        image->pages = page_ledger_new(sink, image->page_ledger, image->regions, image->start_brk);
        g_clear_pointer(&image->regions, g_array_unref);
    }
    page_ledger_apply(image->pages, call);
}

static void mark_thrown(GArray *may_throw, uint32_t thread)
{
    for (guint i = 0; i < may_throw->len; i++) {
        struct call *entry = &g_array_index(may_throw, struct call, i);
        entry->has_thrown |= entry->thread == thread;
    }
}

static inline void enter_in_ledger(struct interpreter *interpreter, struct recorded_image *image,
                                   struct call *call)
{
    if (call->probe->row.layer == LAYER_HEAP || (call->probe->traits & TRAIT_CHANGES_ARENA))
        enter_in_heap(interpreter, image, call);
    else if (call->probe->row.layer == LAYER_MAPPING)
        enter_in_pages(interpreter->record_sink, image, call);
    else if (call->probe->row.flags & PROBE_RAISES)
        mark_thrown(image->may_throw, call->thread);
    else
        enter_in_device_state(interpreter, image, call);
}

void interpreter_shut_down(struct interpreter *interpreter, uint32_t id)
{
    struct recorded_image *image = find_image(interpreter, id);
    if (!image->has_shut_down)
        record_sink_write(interpreter->record_sink, RECORD_SHUTDOWN, shutdown, id);
    image->has_shut_down = true;
}

bool interpreter_has_shut_down(const struct interpreter *interpreter, uint32_t id)
{
    const struct recorded_image *image = find_image(interpreter, id);
    return image && image->has_shut_down;
}

void interpreter_offer_scan(struct interpreter *interpreter, uint32_t id, struct page_scan *scan,
                            uint64_t start_time, bool is_last)
{
    const struct recorded_image *image = find_image(interpreter, id);
    struct record_sink *sink = interpreter->record_sink;
    residency_log_offer(&sink->residency, image->heap_ledger, scan, start_time, is_last);
    residency_log_offer(&sink->residency, image->page_ledger, scan, start_time, is_last);
    residency_log_write(&sink->residency, sink->writer, sink->time);
}

bool interpreter_has_blocks(const struct interpreter *interpreter, uint32_t id)
{
    const struct recorded_image *image = find_image(interpreter, id);
    g_autoptr(GArray) on_devices = g_array_new(FALSE, FALSE, sizeof(struct recorded_block));
    if (image->device_state)
        device_state_list(image->device_state, on_devices);
    return on_devices->len || (image->heap && !block_ledger_is_empty(image->heap));
}

void interpreter_list_blocks(struct interpreter *interpreter, uint32_t id,
                             struct recorded_blocks *recorded)
{
    const struct collect_options *options = interpreter->options;
    const struct recorded_image *image = find_image(interpreter, id);
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct recorded_block));
    if (image->heap)
        block_ledger_list(image->heap, all);
    if (image->pages)
        page_ledger_list(image->pages, all);
    if (image->device_state)
        device_state_list(image->device_state, all);
    FOR_EACH_IN (struct recorded_block, block, all)
        block->is_runtimes = stack_table_is_runtimes(interpreter->stacks, block->stack);

    /* After an attach, an exec may be seen late. */
    bool is_from_start = options->program &&
                         (image->origin == IMAGE_LAUNCHED || image->origin == IMAGE_EXECUTED) &&
                         !pause_was_ever_on(interpreter->pause_state, id) && keeps_details(options);
    *recorded = (struct recorded_blocks){
        .all = all,
        .is_from_start = is_from_start,
        .is_forked = image->origin == IMAGE_FORKED,
        .has_every_block = is_from_start && image->heap &&
                           block_ledger_has_every_block(image->heap, &options->capture),
    };
}

void interpreter_end_image(struct interpreter *interpreter, const struct image_end_record *end)
{
    struct recorded_image *image;
    address_map_take(interpreter->images, end->id, &image);
    interpreter->last_image = NULL;
    /* An exception that nothing catches ends in abort(), and no later call shows it. */
    bool aborted = end->end_reason == IMAGE_KILLED && end->status == SIGABRT;
    for (guint i = 0; aborted && i < image->may_throw->len; i++) {
        struct call *call = &g_array_index(image->may_throw, struct call, i);
        call->flags |= EVENT_RETURN | EVENT_FAILED;
        if (call->has_thrown)
            enter_in_ledger(interpreter, image, call);
    }
    if (image->device_state)
        device_state_close(image->device_state);
    if (image->mem_accesses)
        mem_accesses_close(image->mem_accesses);
    residency_log_end_ledger(&interpreter->record_sink->residency, image->heap_ledger);
    residency_log_end_ledger(&interpreter->record_sink->residency, image->page_ledger);
    struct record record = {RECORD_IMAGE_END, interpreter->record_sink->time, .image_end = *end};
    session_writer_append(interpreter->record_sink->writer, &record);
    pause_feed(interpreter->pause_state, &record, NULL);
    stack_table_end_view(interpreter->stacks, &image->view);
    free_image(image);
}

static void carry_stack_to_return(GArray *may_throw, struct call *call)
{
    for (guint i = 0; i < may_throw->len; i++) {
        const struct call *entry = &g_array_index(may_throw, struct call, i);
        if (entry->thread == call->thread && entry->probe->row.layer == call->probe->row.layer) {
            if (call->flags & EVENT_ANNOUNCED)
                call->stack = entry->stack;
            g_array_remove_index_fast(may_throw, i);
            break;
        }
    }
    call->has_thrown = false;
    if (!(call->flags & EVENT_RETURN))
        g_array_append_val(may_throw, *call);
}

/* Of the source's last stack. */
static bool is_in_signal_handler(const struct stack_memo *memo)
{
    for (uint32_t i = 0; i < memo->depth; i++)
        if (memo->ips[i] & FRAME_IS_EXACT)
            return true;
    return false;
}

/* As when an allocator starts, releases a block or runs a thread, none of which is a heap call. */
static bool is_made_by_allocator(const struct call *call, const GArray *code, uint64_t caller)
{
    uint64_t address = walk_rule_address(caller);
    const struct code_range *range = code_range_at(code, address);
    if (!range || !range->module || !range->module->allocator_code)
        return false;
    const GArray *spans = range->module->allocator_code;
    for (guint i = 0; i < spans->len; i++) {
        const struct address_span *span = &g_array_index(spans, struct address_span, i);
        if (address - range->bias >= span->start && address - range->bias < span->end)
            return true;
    }
    /* glibc's functions have no names, but it reserves memory in this way only for an arena. */
    return call->probe->row.action == ACTION_MAP &&
           (int)call->values[VALUE_PROTECTION] == PROT_NONE &&
           ((int)call->values[VALUE_FLAGS] & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS) &&
           !strcmp(elf_file_soname(range->module->file), "libc.so.6");
}

/* Sets EVENT_IN_HEAP if the mapping is an allocator's own. `memo` has the call's stack. */
static void decide_mapping_owner(struct call *call, const GArray *code,
                                 const struct stack_memo *memo)
{
    /* What a signal handler maps is its own, though it has interrupted a heap call. */
    if (is_in_signal_handler(memo))
        call->flags &= ~EVENT_IN_HEAP;
    if (!(call->flags & EVENT_IN_HEAP) && memo->depth &&
        is_made_by_allocator(call, code, memo->ips[memo->depth - 1]))
        call->flags |= EVENT_IN_HEAP;
}

static G_NO_INLINE void apply_trap(struct interpreter *interpreter, struct recorded_image *image,
                                   struct event_source *source)
{
    static const struct call_copy NO_COPY;
    const struct event *event = source->current.event;
    void *thread = GUINT_TO_POINTER(source->current.thread);
    if (event_is_copy(&event->header)) {
        keep_copy(image, source->current.thread, event);
        return;
    }
    struct call call = {.thread = source->current.thread,
                        .is_paused = *image->is_paused,
                        .copies = g_hash_table_lookup(image->copies, thread) ?: &NO_COPY};
    memcpy(call.values, event->words, event->header.value_count * sizeof *call.values);
    if (event->header.flags >> EVENT_WALK_SHIFT)
        call.stack = stack_table_intern(interpreter->stacks, &image->view, &source->memo, event);
    if (!image->mem_accesses)
        image->mem_accesses =
            mem_accesses_new(interpreter->record_sink, interpreter->options, interpreter->table,
                             image->id, image->filter.trap_halt);
    mem_accesses_apply(image->mem_accesses, &call,
                       &(struct access_setting){image->heap_ledger, image->device_state,
                                                image->view.code, &source->memo});
    g_hash_table_remove(image->copies, thread);
}

void interpreter_apply(struct interpreter *interpreter, struct event_source *source)
{
    const struct source_event *current = &source->current;
    const struct event *event = current->event;
    struct recorded_image *image = interpreter->last_image;
    if (G_UNLIKELY(!image || image->id != current->image))
        image = interpreter->last_image = find_image(interpreter, current->image);
    if (G_UNLIKELY(image && event->header.row == PYTHON_CODE_ROW))
        stack_table_add_python_code(interpreter->stacks, &image->view, event);
    if (G_UNLIKELY(image && event->header.row == TRAP_ROW))
        apply_trap(interpreter, image, source);
    if (!image || event->header.row >= interpreter->table->count)
        return;

    if (G_UNLIKELY(event_is_copy(&event->header))) {
        keep_copy(image, current->thread, event);
        return;
    }

    /* Field by field: an initialiser becomes `rep stos`, which takes longer than all the rest. */
    struct call call;
    call.probe = &interpreter->table->probes[event->header.row];
    call.thread = current->thread;
    call.stack = STACK_NONE;
    call.flags = event->header.flags;
    call.is_paused = *image->is_paused;
    memset(call.values, 0, sizeof call.values);
    if (!row_has_layer(&call.probe->row)) {
        if (call.probe->row.action == ACTION_SHUTDOWN)
            interpreter_shut_down(interpreter, image->id);
        else
            interpreter->notices |= 1U << call.probe->row.action;
        return;
    }
    for (unsigned i = 0; i < event->header.value_count; i++)
        call.values[i] = event->words[i];
    if (call.probe->row.layer == LAYER_HEAP && row_is_block(&call.probe->row)) {
        call.values[VALUE_OLD_ADDRESS] = data_address(call.values[VALUE_OLD_ADDRESS]);
        call.values[VALUE_ADDRESS] = data_address(call.values[VALUE_ADDRESS]);
    }
    if (event->header.flags >> EVENT_WALK_SHIFT || event->header.frame_count)
        call.stack = stack_table_intern(interpreter->stacks, &image->view, &source->memo, event);
    if (G_UNLIKELY(event_is_unfinished(call.flags))) {
        call.is_paused = true; /* so that no failure is recorded */
        source->lost_events += (call.flags & EVENT_ENDING) == ENDING_MISSED;
    }
    if (call.probe->row.layer == LAYER_MAPPING && call.stack != STACK_NONE &&
        (interpreter->options->layers & 1U << LAYER_HEAP))
        decide_mapping_owner(&call, image->view.code, &source->memo);
    if (call.probe->row.flags & PROBE_THROWS)
        carry_stack_to_return(image->may_throw, &call);
    enter_in_ledger(interpreter, image, &call);
}

void interpreter_mem_access(struct interpreter *interpreter,
                            const struct watched_mem_access *access)
{
    struct recorded_image *image = find_image(interpreter, access->record.image);
    if (*image->is_paused)
        return;
    struct record record = {RECORD_MEM_ACCESS, interpreter->record_sink->time,
                            .mem_access = access->record};
    record.mem_access.watch = record_sink_string(interpreter->record_sink, access->watch);
    if (access->stack) {
        struct stack_memo memo;
        struct event event;
        memo.depth = memo.view = memo.word_count = memo.end = 0;
        event.header = (struct event_header){.frame_count = access->stack->count,
                                             .flags = access->stack->end << EVENT_WALK_SHIFT};
        memcpy(event.words, access->stack->frames, access->stack->count * sizeof *event.words);
        record.mem_access.stack =
            stack_table_intern(interpreter->stacks, &image->view, &memo, &event);
    }
    session_writer_append(interpreter->record_sink->writer, &record);
}

unsigned interpreter_take_notices(struct interpreter *interpreter)
{
    unsigned notices = interpreter->notices;
    interpreter->notices = 0;
    return notices;
}

void interpreter_sweep(struct interpreter *interpreter)
{
    stack_table_sweep(interpreter->stacks);
    size_t position = 0;
    for (struct recorded_image *image; (image = next_image(interpreter, &position));) {
        stack_table_sweep_view(interpreter->stacks, &image->view);
        if (image->view.python_codes && image->filter.python_generation &&
            python_codes_sweep(image->view.python_codes))
            __atomic_fetch_add(image->filter.python_generation, 1, __ATOMIC_SEQ_CST);
    }
}

void interpreter_keep_roots(struct interpreter *interpreter)
{
    size_t position = 0;
    for (struct recorded_image *image; (image = next_image(interpreter, &position));) {
        FOR_EACH_IN (const struct call, call, image->may_throw)
            id_table_keep(&interpreter->record_sink->stack_ids, call->stack);
        if (image->heap)
            block_ledger_keep_ids(image->heap);
        if (image->pages)
            page_ledger_keep_ids(image->pages);
        if (image->device_state)
            device_state_keep_ids(image->device_state);
        if (image->mem_accesses)
            mem_accesses_keep_ids(image->mem_accesses);
    }
}

bool interpreter_keep_heap_stacks(struct interpreter *interpreter, size_t most)
{
    size_t position = 0;
    for (struct recorded_image *image; most && (image = next_image(interpreter, &position));)
        if (image->heap)
            most -= block_ledger_keep_more(image->heap, most);
    return !most;
}
