#include "collect/watch/watcher.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "collect/engine/watch_requests.h"
#include "collect/watch/names.h"
#include "collect/watch/range.h"
#include "process/hardware.h"
#include "process/hold.h"

#define MAX_NAME 200

struct watch {
    struct watcher *watcher;
    const struct tracee *tracee;
    char *name;
    uint64_t address;
    uint64_t block;   /* whose release ends it; or 0 */
    bool is_programs; /* from memtrace_watch() */
    bool is_released;
    struct watch_order order; /* zeroed unless it is the debugger's */
    unsigned trapped;         /* the trapper's number for it, and then `range` is empty; or 0 */
    struct watched_range *range;
};

/* Where the variable of a symbol= was found. */
struct finding {
    uint64_t code; /* the start of its module's code; 0 while it is not found */
    struct watch *watch;
};

struct watched_tracee {
    struct watcher *watcher;
    const struct tracee *tracee;
    GPtrArray *watches;
    struct finding findings[MAX_HOST_WATCHES];
};

struct watcher {
    const struct engine_context *context;
    bool has_recorder;
    const GArray *specs; /* or NULL */
    uint32_t matched;    /* 1 << index */
    struct function_matcher *matcher;
    GHashTable *tracees; /* struct watched_tracee, by image */
    bool has_begun;
};

bool watcher_check(const struct engine *engine, const struct engine_context *context,
                   GError **error)
{
    const struct collect_options *options = context->options;
    if (!options->host_watches)
        return true;
    if (!context->supervised)
        return failure(error, "--watch stops a thread at each write, and the uprobe engine never "
                              "stops a process after -p; use --engine ptrace");
    if (host_watches_have_allocations(options->host_watches)) {
        if (!engine->class->has_recorder)
            return failure(error, "--watch alloc= holds a thread until its block is watched, "
                                  "which the uprobe engine cannot do; use --engine ptrace");
        if (!options->capture.stack_depth)
            return failure(error, "--watch alloc= needs native frames; add c to --call-stack");
    }
    if (hardware_check(error))
        return true;
    g_prefix_error(error, "--watch: ");
    return false;
}

struct watcher *watcher_new(const struct engine *engine, const struct engine_context *context)
{
    struct watcher *watcher = g_new(struct watcher, 1);
    *watcher = (struct watcher){
        .context = context,
        .has_recorder = engine->class->has_recorder,
        .specs = context->options->host_watches,
        .matcher = function_matcher_new(context->options->host_watches),
        .tracees = g_hash_table_new(NULL, NULL),
    };
    return watcher;
}

void watcher_free(struct watcher *watcher)
{
    function_matcher_free(watcher->matcher);
    g_hash_table_unref(watcher->tracees);
    g_free(watcher);
}

static void record_write(void *context, const struct seen_write *write)
{
    const struct watch *watch = context;
    const struct engine_context *run = watch->watcher->context;
    if (write->thread && !write->is_stopped_at)
        notes_add(run->notes, NOTE_REMARK, watch->tracee->id,
                  "A thread could not be stopped at some writes to %s, as when it blocks SIGURG. "
                  "They have one frame, and only the last in a row has values.",
                  watch->name);
    struct watched_mem_access access = {
        .record = {.image = watch->tracee->id,
                   .thread = write->thread,
                   .flags = ACCESS_WRITE,
                   .address = write->address,
                   .offset = write->address - watch->address,
                   .bytes = write->bytes,
                   .old_value = write->old_value,
                   .new_value = write->new_value,
                   .has_values = write->has_values},
        .watch = watch->name,
        .stack = write->stack,
    };
    recording_mem_access(run->recording, &access);
    if (watch->order.state)
        watch->order.written(watch->order.state, write);
}

static void free_watch(void *pointer)
{
    struct watch *watch = pointer;
    uint64_t lost = watched_range_close(watch->range);
    if (lost)
        notes_add(watch->watcher->context->notes, NOTE_GAP, watch->tracee->id,
                  "%" PRIu64 " writes to %s were not recorded, as their thread could not be "
                  "stopped.",
                  lost, watch->name);
    if (watch->block)
        watch_requests_count_block(watch->tracee, watch->block, -1);
    if (watch->order.state)
        watch->order.ended(watch->order.state, watch->is_released);
    if (watch->trapped)
        trapper_end_watch(watch->tracee, watch->trapped);
    g_free(watch->name);
    g_free(watch);
}

/* `wanted` has the name, the address and what ends it. */
static struct watch *begin_watch(struct watched_tracee *watched, const struct watch *wanted,
                                 uint64_t size, GError **error)
{
    struct watcher *watcher = watched->watcher;
    struct watch *watch = g_memdup2(wanted, sizeof *wanted);
    watch->watcher = watcher;
    watch->tracee = watched->tracee;
    struct write_listener listener = {record_write, watch,
                                      watcher->context->options->capture.stack_depth};
    if (!(watch->range =
              watched_range_open(watch->tracee, watch->address, size, listener, error))) {
        g_free(watch);
        return NULL;
    }
    watch->name = g_strdup(wanted->name);
    if (watch->block)
        watch_requests_count_block(watch->tracee, watch->block, 1);
    g_ptr_array_add(watched->watches, watch);
    if (!watcher->has_begun)
        recording_info(watcher->context->recording, INFO_HOST_WATCHED, "yes");
    watcher->has_begun = true;
    return watch;
}

static struct watch *begin_or_note(struct watched_tracee *watched, const struct watch *wanted,
                                   uint64_t size)
{
    g_autoptr(GError) error = NULL;
    struct watch *watch = begin_watch(watched, wanted, size, &error);
    bool is_narrowable = error && (error->code == E2BIG || error->code == ENOSPC);
    if (error && tracee_exists(watched->tracee))
        notes_add(watched->watcher->context->notes, NOTE_GAP, watched->tracee->id,
                  "%s%s is not watched: %s%s.",
                  wanted->block && !wanted->is_programs ? "A block of " : "", wanted->name,
                  error->message,
                  is_narrowable && !wanted->is_programs ? "; give offset= and length=" : "");
    return watch;
}

static const struct host_watch_spec *spec_at(const struct watcher *watcher, guint index)
{
    return watcher->specs && index < watcher->specs->len
               ? &g_array_index(watcher->specs, struct host_watch_spec, index)
               : NULL;
}

/* Watches the part of a variable or block that the spec asks for. */
static struct watch *begin_for_spec(struct watched_tracee *watched, guint index, uint64_t start,
                                    uint64_t size)
{
    const struct host_watch_spec *spec = spec_at(watched->watcher, index);
    watched->watcher->matched |= 1U << index;
    if (spec->offset >= size) {
        notes_add(watched->watcher->context->notes, NOTE_REMARK, watched->tracee->id,
                  "%s: %s ends before the offset is not watched.", spec->text,
                  spec->is_symbol ? "a variable that" : "a block that");
        return NULL;
    }
    struct watch wanted = {
        .name = spec->text, .address = start + spec->offset, .block = spec->is_symbol ? 0 : start};
    uint64_t length = MIN(spec->length ?: size, size - spec->offset);
    if (!watched_range_fits(wanted.address, length))
        wanted.trapped = trapper_begin_watch(watched->tracee, wanted.address, length, index);
    return begin_or_note(watched, &wanted, wanted.trapped ? 0 : length);
}

static void follow_symbol(struct watched_tracee *watched, guint index)
{
    struct finding *finding = &watched->findings[index];
    const struct code_range *home = code_range_at(watched->tracee->code, finding->code);
    if (home && !home->is_new)
        return;
    if (finding->watch)
        g_ptr_array_remove(watched->watches, finding->watch);
    *finding = (struct finding){0};

    const GArray *code = watched->tracee->code;
    for (guint i = 0; i < code->len && !finding->code; i++) {
        const struct code_range *range = &g_array_index(code, struct code_range, i);
        struct variable variable;
        if (range->is_new &&
            variable_find(range, spec_at(watched->watcher, index)->name, &variable))
            *finding = (struct finding){
                range->start, begin_for_spec(watched, index, variable.address, variable.size)};
    }
}

void watcher_follow_code(struct watcher *watcher, const struct tracee *tracee)
{
    struct watched_tracee *watched = g_hash_table_lookup(watcher->tracees, tracee);
    if (!watched) {
        watched = g_new(struct watched_tracee, 1);
        *watched = (struct watched_tracee){.watcher = watcher,
                                           .tracee = tracee,
                                           .watches = g_ptr_array_new_with_free_func(free_watch)};
        g_hash_table_insert(watcher->tracees, (void *)tracee, watched);
    }
    for (guint i = 0; spec_at(watcher, i); i++)
        if (spec_at(watcher, i)->is_symbol)
            follow_symbol(watched, i);
    if (host_watches_have_allocations(watcher->specs))
        watch_requests_want_allocations(tracee);
}

void watcher_end_tracee(struct watcher *watcher, const struct tracee *tracee)
{
    g_autofree struct watched_tracee *watched = g_hash_table_lookup(watcher->tracees, tracee);
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    /* A store whose hit is still on its way would pass for the kernel's. */
    if (watched && watched->watches->len && tracee_exists(tracee))
        hold_process(tracee->pid, threads, NULL);
    watcher_look(watcher, tracee, true);
    if (watched)
        g_ptr_array_unref(watched->watches);
    g_hash_table_remove(watcher->tracees, tracee);
}

/* NULL past the last. */
static struct watch *watch_at(const struct watcher *watcher, const struct tracee *tracee,
                              guint index)
{
    const struct watched_tracee *watched = g_hash_table_lookup(watcher->tracees, tracee);
    return watched && index < watched->watches->len ? watched->watches->pdata[index] : NULL;
}

bool watcher_take_order(struct watcher *watcher, const struct tracee *tracee,
                        const struct watch_order *order, GError **error)
{
    struct watch wanted = {.name = (char *)order->name,
                           .address = order->address,
                           .block = order->block,
                           .order = *order};
    return begin_watch(g_hash_table_lookup(watcher->tracees, tracee), &wanted, order->size, error);
}

void watcher_cancel_order(struct watcher *watcher, const struct tracee *tracee, const void *state)
{
    const struct watched_tracee *watched = g_hash_table_lookup(watcher->tracees, tracee);
    for (guint i = watched->watches->len; i-- > 0;) {
        struct watch *watch = watched->watches->pdata[i];
        if (watch->order.state != state)
            continue;
        watch->order.state = NULL;
        g_ptr_array_remove_index(watched->watches, i);
    }
}

void watcher_add_thread(struct watcher *watcher, const struct tracee *tracee, pid_t tid)
{
    const struct watch *watch;
    for (guint i = 0; (watch = watch_at(watcher, tracee, i)); i++) {
        g_autoptr(GError) error = NULL;
        if (!watched_range_add_thread(watch->range, tid, &error))
            notes_add(watcher->context->notes, NOTE_GAP, tracee->id,
                      "%s is not watched in every thread: %s.", watch->name, error->message);
    }
}

void watcher_remove_thread(struct watcher *watcher, const struct tracee *tracee, pid_t tid)
{
    const struct watch *watch;
    for (guint i = 0; (watch = watch_at(watcher, tracee, i)); i++)
        watched_range_remove_thread(watch->range, tid);
}

bool watcher_serve_hit(struct watcher *watcher, const struct tracee *tracee, pid_t tid)
{
    bool was_ordered = false;
    const struct watch *watch;
    struct finished_store store = {0};
    for (guint i = 0; (watch = watch_at(watcher, tracee, i)); i++)
        was_ordered |= watched_range_serve(watch->range, tid, &store) && watch->order.state;
    for (guint i = 0; store.ip && (watch = watch_at(watcher, tracee, i)); i++)
        was_ordered |= watched_range_share(watch->range, tid, &store) && watch->order.state;
    return was_ordered;
}

void watcher_look(struct watcher *watcher, const struct tracee *tracee, bool is_last)
{
    const struct watch *watch;
    for (guint i = 0; (watch = watch_at(watcher, tracee, i)); i++)
        (is_last ? watched_range_settle : watched_range_look)(watch->range);
}

static void end_watches(struct watched_tracee *watched, uint64_t block, bool only_programs)
{
    for (guint i = watched->watches->len; i-- > 0;) {
        struct watch *watch = watched->watches->pdata[i];
        if (!block || watch->block != block || (only_programs && !watch->is_programs))
            continue;
        watched_range_settle(watch->range);
        watch->is_released = true;
        g_ptr_array_remove_index(watched->watches, i);
    }
}

static void watch_new_block(struct watched_tracee *watched, const struct watch_request *request,
                            const uint64_t *frames)
{
    uint32_t matches = 0;
    for (uint32_t i = 0; i < request->frame_count; i++) {
        uint32_t own = function_matcher_test(watched->watcher->matcher, watched->tracee, frames[i]);
        if (!own)
            watch_requests_clear_frame(watched->tracee, frames[i]);
        matches |= own;
    }
    for (guint i = 0; i < MAX_HOST_WATCHES; i++)
        if (matches >> i & 1)
            begin_for_spec(watched, i, request->address, request->size);
}

static void watch_for_program(struct watched_tracee *watched, const struct watch_request *request)
{
    char name[MAX_NAME + 1] = "";
    for (size_t i = 0; i < MAX_NAME; i++)
        if (!tracee_read(watched->tracee, request->name + i, &name[i], 1) || !name[i])
            break;
    if (!*name)
        g_snprintf(name, sizeof name, "0x%" PRIx64, request->address);
    end_watches(watched, request->address, true);
    struct watch wanted = {
        .name = name, .address = request->address, .block = request->address, .is_programs = true};
    if (request->size)
        begin_or_note(watched, &wanted, request->size);
}

static void serve_request(const struct watch_request *request, const uint64_t *frames,
                          void *watched)
{
    if (request->kind == REQUEST_ALLOCATED)
        watch_new_block(watched, request, frames);
    else if (request->kind == REQUEST_WATCH)
        watch_for_program(watched, request);
    else
        end_watches(watched, request->address, request->kind == REQUEST_UNWATCH);
}

void watcher_serve_requests(struct watcher *watcher, const struct tracee *tracee, bool held)
{
    struct watched_tracee *watched = g_hash_table_lookup(watcher->tracees, tracee);
    if (!watched || !watcher->has_recorder)
        return;
    if (!held && (watcher->specs || watcher->has_begun))
        notes_add(watcher->context->notes, NOTE_GAP, tracee->id,
                  "%s gave up waiting for memtrace, so a watch may not have begun or ended.",
                  tracee->name);
    watch_requests_serve(tracee, serve_request, watched);
}

void watcher_note_unmatched(struct watcher *watcher)
{
    const struct host_watch_spec *spec;
    for (guint i = 0; (spec = spec_at(watcher, i)); i++)
        if (!(watcher->matched >> i & 1))
            notes_add(watcher->context->notes, NOTE_GAP, 0, "--watch %s: %s", spec->text,
                      spec->is_symbol
                          ? "no such variable was found. It may be misspelt, thread-local or "
                            "stripped; nm -C lists the names."
                          : "no block was allocated under such a function. Give a name from the "
                            "report's stacks; one that ends in a tail call is in none.");
}
