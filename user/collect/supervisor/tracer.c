#include "collect/supervisor/tracer.h"

#include "collect/options/debugger_ops.h"
#include "collect/watch/watcher.h"
#include "process/launcher.h"
#include "process/oom_kill.h"

/*
 * How many modules that no process has are spared in case they come back. One that is read again
 * gets new frames and stacks, which costs little only where the session forgets the old ones.
 */
#define SPARED_MODULES 4096
#define SPARED_MODULES_WITH_KEEP 64
#define MODULES_PER_EVICTION 16

struct tracer {
    struct engine *engine;
    struct engine *control; /* see engine_for_control() */
    const struct engine_context *context;
    struct module_cache *modules;
    GPtrArray *tracees;
    uint32_t image_count;
    GQueue untidied;       /* modules */
    unsigned modules_left; /* by the last eviction */
    uint64_t highest_raw_peak;
    bool row_matched[MAX_PROBE_ROWS];
};

static bool has_second_engine(const struct tracer *tracer)
{
    return tracer->control && tracer->control != tracer->engine;
}

struct tracer *tracer_new(struct engine *engine, const struct engine_context *context)
{
    struct tracer *tracer = g_new0(struct tracer, 1);
    tracer->engine = engine;
    tracer->context = context;
    tracer->control = engine_for_control(engine, context);
    if (has_second_engine(tracer))
        tracer->control->class->start(tracer->control);
    const struct debugger_ops *debugger = context->options->debugger_ops;
    tracer->modules = debugger ? debugger->modules : module_cache_new();
    tracer->tracees = g_ptr_array_new();
    return tracer;
}

void tracer_leave_all(struct tracer *tracer)
{
    while (tracer->tracees->len) {
        struct tracee *tracee = tracer->tracees->pdata[0];
        tracer_sample_memory(tracer, tracee, true);
        tracer_end_tracee(tracer, tracee, IMAGE_LEFT, 0);
    }
}

void tracer_free(struct tracer *tracer)
{
    if (has_second_engine(tracer))
        tracer->control->class->free(tracer->control);
    g_ptr_array_unref(tracer->tracees);
    g_queue_clear(&tracer->untidied);
    if (!tracer->context->options->debugger_ops)
        module_cache_free(tracer->modules);
    g_free(tracer);
}

const GPtrArray *tracer_tracees(const struct tracer *tracer)
{
    return tracer->tracees;
}

/* Returns whether the range has probes that record memory. */
static bool take_in_range(struct tracer *tracer, struct tracee *tracee,
                          const struct code_range *range)
{
    bool records = false;
    tracee->has_go |= elf_file_is_go(range->module->file);
    for (guint i = 0; i < range->module->sites->len; i++) {
        const struct probe_site *site = &g_array_index(range->module->sites, struct probe_site, i);
        const struct probe_row *row = &tracer->context->table->probes[site->row].row;
        tracer->row_matched[site->row] = true;
        records |= row_has_layer(row);
        tracee->has_allocator |= row->action == ACTION_ALLOCATE && row->layer == LAYER_HEAP;
    }
    return records;
}

/* Anything may then fail, and nothing is missed by it. */
static bool is_ending(const struct tracee *tracee)
{
    return !tracee_exists(tracee) || procfs_is_dying(tracee->pid);
}

static bool scan(struct tracer *tracer, struct tracee *tracee, const GArray *regions,
                 uint64_t limit, bool held)
{
    const struct engine_context *context = tracer->context;
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    if (!tracee_update_code(tracee, regions, limit, tracer->modules, problems))
        return false;
    for (guint i = 0; i < problems->len && !is_ending(tracee); i++)
        notes_add(context->notes, NOTE_GAP, tracee->id,
                  "%s. Its functions are not traced or named.", (char *)problems->pdata[i]);

    struct module *module;
    while ((module = module_cache_take_new(tracer->modules))) {
        elf_file_keep_pages(module->file, true);
        sites_find(module, context->table, context->options->capture.threshold);
        recording_module(context->recording, module);
        g_queue_push_tail(&tracer->untidied, module);
    }
    for (guint i = 0; i < tracee->new_code_end; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (!range->is_new || !range->module)
            continue;
        bool records = take_in_range(tracer, tracee, range);
        const struct cpython *python = range->module->python;
        if (python && python->refusal && context->options->capture.python_depth)
            notes_add(context->notes, NOTE_REMARK, tracee->id,
                      "%s is %s, so its stacks have native frames only. Python frames are read "
                      "from CPython 3.%d to 3.%d, with glibc.",
                      elf_file_path(range->module->file), python->refusal, OLDEST_PYTHON,
                      NEWEST_PYTHON);
        if (range->module->hides_heap)
            notes_add(context->notes, NOTE_GAP, tracee->id,
                      "%s is a stripped sanitizer, so its heap is not traced; run an unstripped "
                      "copy, or a build without it.",
                      elf_file_path(range->module->file));
        if (range->module->inlined_allocator && (context->options->layers & 1U << LAYER_HEAP))
            notes_add(context->notes, NOTE_GAP, tracee->id,
                      "%s has %s inlined into its code, so that heap is not traced; run a build "
                      "without link-time optimisation.",
                      elf_file_path(range->module->file), range->module->inlined_allocator);
        if (!held)
            notes_add(context->notes, records ? NOTE_GAP : NOTE_REMARK, tracee->id,
                      "%s loaded the library %s without being held, so %s.", tracee->name,
                      elf_file_path(range->module->file),
                      records ? "its first calls may be missing" : "its first stacks may be cut");
    }
    recording_set_code(context->recording, tracee->id, tracee->code);
    return true;
}

static bool place_all(struct tracer *tracer, struct tracee *tracee, GError **error)
{
    /* Where these fail, the supervisor stays attached. */
    if (has_second_engine(tracer))
        tracer->control->class->place_probes(tracer->control, tracee, NULL);
    return tracer->engine->class->place_probes(tracer->engine, tracee, error);
}

static void place_probes(struct tracer *tracer, struct tracee *tracee)
{
    g_autoptr(GError) error = NULL;
    if (!place_all(tracer, tracee, &error) && !is_ending(tracee))
        notes_add(tracer->context->notes, NOTE_GAP, tracee->id, "%s is not fully traced: %s.",
                  tracee->name, error->message);
}

bool tracer_rescan(struct tracer *tracer, struct tracee *tracee, bool held)
{
    uint64_t limit;
    g_autoptr(GArray) regions = new_code_read(tracee, tracee->loading_thread, &limit);
    if (!regions && !is_ending(tracee))
        notes_add(tracer->context->notes, NOTE_GAP, tracee->id,
                  "The mappings of %s can no longer be read, so new libraries are not traced; run "
                  "memtrace with sudo.",
                  tracee->name);
    if (!regions || !tracee_exists(tracee) || !scan(tracer, tracee, regions, limit, held))
        return false;
    place_probes(tracer, tracee);
    watcher_follow_code(tracer->context->watcher, tracee);
    return true;
}

void tracer_move_anchor(struct tracer *tracer, struct tracee *tracee, pid_t anchor)
{
    tracee->anchor = anchor;
    place_probes(tracer, tracee);
}

static void read_gauge(struct tracer *tracer, struct tracee *tracee, bool thorough)
{
    struct own_memory own =
        tracer->control ? tracer->control->class->measure(tracee) : (struct own_memory){0};
    tracee->gauge.last.image = tracee->id;
    if (memory_gauge_read(&tracee->gauge, tracee->anchor, own, thorough) && tracee_exists(tracee))
        recording_process_memory(tracer->context->recording, &tracee->gauge.last);
    tracer->highest_raw_peak = MAX(tracer->highest_raw_peak, tracee->gauge.raw_peak);
}

struct tracee *tracer_add_tracee(struct tracer *tracer, const struct tracee_birth *birth,
                                 GError **error)
{
    struct tracee *tracee = tracee_open(birth->pid, birth->anchor, error);
    if (!tracee)
        return NULL;
    tracee->id = tracer->image_count + 1;

    struct process_stat stat;
    g_autoptr(GArray) regions = procfs_regions(tracee->anchor);
    g_autofree char *path = procfs_link(tracee->anchor, "exe");
    g_autofree char *command_line = procfs_command_line(tracee->anchor);
    struct image_start start = {
        .record = {tracee->id, tracee->pid, birth->parent, birth->origin, tracee->name, path,
                   command_line, launcher_place(tracee->anchor, NULL)},
        .regions = regions,
    };
    if (!regions || !path || !procfs_stat(tracee->anchor, &stat)) {
        error_set(error, 0, "process %d has ended", tracee->pid);
        tracee_free(tracee);
        return NULL;
    }

    start.start_brk = stat.start_brk;
    tracer->image_count++;
    g_ptr_array_add(tracer->tracees, tracee);
    recording_start_image(tracer->context->recording, &start);
    if (birth->forked_from)
        tracee_inherit_code(tracee, birth->forked_from);
    scan(tracer, tracee, regions, UINT64_MAX, true);
    read_gauge(tracer, tracee, true);
    tracee->first_regions = birth->is_held ? regions : NULL;
    bool placed = place_all(tracer, tracee, error);
    tracee->first_regions = NULL;
    if (placed) {
        watcher_follow_code(tracer->context->watcher, tracee);
        return tracee;
    }
    tracee->has_allocator = true; /* the error says more than that note would */
    tracer_end_tracee(tracer, tracee, IMAGE_LEFT, 0);
    return NULL;
}

struct tracee *tracer_add_descendant(struct tracer *tracer, const struct tracee_birth *birth)
{
    g_autoptr(GError) error = NULL;
    struct tracee *tracee = tracer_add_tracee(tracer, birth, &error);
    if (!tracee && !procfs_is_dying(birth->pid))
        notes_add(tracer->context->notes, NOTE_GAP, 0, "A process is not traced: %s.",
                  error->message);
    return tracee;
}

/* False for a program that ended while the kernel or its loader was still mapping it. */
static bool has_got_its_libraries(const struct tracee *tracee)
{
    unsigned files = 0;
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (!range->module)
            return false;
        files += range->inode != 0;
    }
    return files > (tracee_has_loader(tracee) ? 2 : 0);
}

static void note_unseen_heap(struct notes *notes, const struct tracee *tracee)
{
    if (tracee->has_go)
        notes_add(notes, tracee->has_allocator ? NOTE_REMARK : NOTE_NO_ALLOCATOR, tracee->id,
                  "%s has Go code, whose own heap is not traced; Go's runtime/pprof shows it. %s",
                  tracee->name,
                  tracee->has_allocator
                      ? "What its C code allocates is, with stacks that stop at Go."
                      : "No C allocator was found in it.");
    else if (!tracee->has_allocator && has_got_its_libraries(tracee))
        notes_add(notes, NOTE_NO_ALLOCATOR, tracee->id,
                  "No allocator was found in %s, so its heap is not traced. If it is static and "
                  "stripped, run an unstripped copy; name an allocator of its own with --probe.",
                  tracee->name);
}

void tracer_end_tracee(struct tracer *tracer, struct tracee *tracee, enum end_reason end_reason,
                       int status)
{
    const struct engine_context *context = tracer->context;
    watcher_end_tracee(context->watcher, tracee);
    tracer->engine->class->remove_tracee(tracer->engine, tracee);
    if (has_second_engine(tracer))
        tracer->control->class->remove_tracee(tracer->control, tracee);
    if (context->options->layers & 1U << LAYER_HEAP)
        note_unseen_heap(context->notes, tracee);
    struct image_end_record end = {tracee->id, end_reason, .status = status};
    oom_kill_judge(&tracee->gauge.cgroup, &end);
    recording_end_image(context->recording, &end);
    g_ptr_array_remove(tracer->tracees, tracee);
    tracee_free(tracee);
}

void tracer_serve_loader(struct tracer *tracer, struct tracee *tracee, bool held, pid_t tid)
{
    tracee->loading_thread = tid;
    tracer_rescan(tracer, tracee, held);
    tracee->loading_thread = 0;
    watcher_serve_requests(tracer->context->watcher, tracee, held);
    tracer_tell_change(tracer);
}

void tracer_serve_shutdown(struct tracer *tracer, struct tracee *tracee)
{
    tracer_sample_memory(tracer, tracee, true);
    recording_shut_down(tracer->context->recording, tracee->id);
    /* A clock that moves only between rounds would date the next releases before the shutdown. */
    recording_catch_up(tracer->context->recording);
}

static void evict_modules(struct tracer *tracer)
{
    const struct collect_options *options = tracer->context->options;
    unsigned count = module_cache_count(tracer->modules);
    unsigned spared = options->keep_text ? SPARED_MODULES_WITH_KEEP : SPARED_MODULES;
    /* The debugger shares the cache, and holds no references. */
    if (options->debugger_ops || count < MAX(spared, tracer->modules_left) + MODULES_PER_EVICTION)
        return;
    g_autoptr(GPtrArray) codes = g_ptr_array_new();
    for (guint i = 0; i < tracer->tracees->len; i++)
        g_ptr_array_add(codes, ((struct tracee *)tracer->tracees->pdata[i])->code);
    g_autoptr(GPtrArray) evicted = module_cache_evict(tracer->modules, codes, spared);
    for (guint i = 0; i < evicted->len; i++)
        recording_drop_module(tracer->context->recording, evicted->pdata[i]);
    tracer->modules_left = count - evicted->len;
}

void tracer_tidy(struct tracer *tracer)
{
    for (const struct module *module; (module = g_queue_pop_head(&tracer->untidied));)
        elf_file_keep_pages(module->file, false);
}

void tracer_tell_change(struct tracer *tracer)
{
    if (tracer->context->debug_control)
        tracer->context->tell_change(tracer->context->debug_control);
}

void tracer_add_thread(struct tracer *tracer, struct tracee *tracee,
                       const struct new_thread *thread)
{
    if (tracer->engine->class->add_thread)
        tracer->engine->class->add_thread(tracer->engine, tracee, thread);
    if (!thread->is_vforked)
        watcher_add_thread(tracer->context->watcher, tracee, thread->tid);
}

void tracer_remove_thread(struct tracer *tracer, struct tracee *tracee, pid_t tid)
{
    if (tracer->engine->class->remove_thread)
        tracer->engine->class->remove_thread(tracee, tid);
    watcher_remove_thread(tracer->context->watcher, tracee, tid);
}

void tracer_spare_child(struct tracer *tracer, const struct tracee *parent, pid_t child)
{
    tracer->control->class->spare_child(parent, child);
}

void tracer_let_go_at_exec(struct tracer *tracer, pid_t pid)
{
    struct tracee *tracee = tracee_open(pid, pid, NULL);
    g_autoptr(GArray) regions = tracee ? procfs_regions(pid) : NULL;
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    bool repeated = false;
    if (regions) {
        tracee_update_code(tracee, regions, UINT64_MAX, tracer->modules, problems);
        repeated = tracer->control->class->repeat_exec(tracee);
    }
    g_autofree char *name = procfs_read(pid, "comm", NULL);
    notes_add(tracer->context->notes, NOTE_GAP, 0,
              "%s is setuid or has file capabilities, so it is not traced%s; to trace it, run "
              "memtrace with sudo.",
              tracee ? tracee->name
              : name ? g_strchomp(name)
                     : "A program",
              repeated ? "" : " and runs without them, unless you give --no-inherit");
    g_clear_pointer(&tracee, tracee_free);
}

static void scan_pages(struct tracer *tracer, struct tracee *tracee, bool is_last)
{
    if (!(tracer->context->options->layers & (1U << LAYER_HEAP | 1U << LAYER_MAPPING)))
        return;
    struct page_scan *pages = tracee_scan_pages(tracee, tracer->tracees->len, is_last);
    if (pages)
        recording_page_scan(tracer->context->recording, tracee->id, pages, is_last);
}

void tracer_sample_memory(struct tracer *tracer, struct tracee *tracee, bool thorough)
{
    scan_pages(tracer, tracee, thorough);
    read_gauge(tracer, tracee, thorough);
}

void tracer_tick(struct tracer *tracer)
{
    tracer_tidy(tracer);
    evict_modules(tracer);
    for (guint i = 0; i < tracer->tracees->len; i++) {
        struct tracee *tracee = tracer->tracees->pdata[i];
        if (tracer->engine->class->tick)
            tracer->engine->class->tick(tracer->engine, tracee);
        tracer_sample_memory(tracer, tracee, false);
        watcher_look(tracer->context->watcher, tracee, false);
    }
}

void tracer_miss_last_sample(struct tracer *tracer, struct tracee *tracee, uint64_t raw_peak)
{
    /* The kernel's figure also covers its earlier programs, and the children that it waited for. */
    if (raw_peak > tracer->highest_raw_peak) {
        memory_gauge_add_peak(&tracee->gauge, raw_peak);
        recording_process_memory(tracer->context->recording, &tracee->gauge.last);
    } else if (tracee->gauge.is_rising && !(raw_peak && raw_peak <= tracee->gauge.raw_peak)) {
        notes_add(
            tracer->context->notes, NOTE_REMARK | NOTE_IS_QUIET, 0,
            "The peak RSS of a process that was killed, or crashed, may lack its last 100 ms.");
    }
}

void tracer_note_unmatched_probes(struct tracer *tracer)
{
    const struct probe_table *table = tracer->context->table;
    for (unsigned row = 0; row < table->count; row++) {
        const struct probe *probe = &table->probes[row];
        if ((probe->traits & TRAIT_FROM_USER) && !tracer->row_matched[row])
            notes_add(tracer->context->notes, NOTE_GAP, 0,
                      "--probe: no function %s was found in %s. It may be misspelt, inlined or "
                      "stripped; nm lists the names, mangled for C++.",
                      probe->symbol, probe->library ? probe->library : "the program");
    }
}
