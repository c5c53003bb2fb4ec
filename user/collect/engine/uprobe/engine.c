/* eBPF uprobes and uretprobes. It loads nothing into a process and need never stop one. */
#include "collect/engine/engine.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "abi/bpf_maps.h"
#include "base/log.h"
#include "base/units.h"
#include "collect/engine/uprobe/calibration.h"
#include "collect/engine/uprobe/features.h"
#include "collect/engine/uprobe/kprobes.h"
#include "collect/engine/uprobe/links.h"
#include "collect/engine/uprobe/moved_code.h"
#include "collect/engine/uprobe/perf_source.h"
#include "collect/engine/uprobe/plan.h"
#include "collect/engine/uprobe/programs.h"
#include "collect/engine/uprobe/unwind_maps.h"
#include "machine/frame.h"
#include "process/python_runtime.h"

#define COST_PERIOD (400 * NS_PER_MS)
#define COSTLY_PERCENT 10

struct uprobe_engine {
    struct engine engine;
    const struct engine_context *context;
    bool has_multi, has_uretprobes;
    struct programs programs;
    struct programs perf_programs; /* with has_multi, loaded once a first thread has exited */
    struct kprobes *kprobes;       /* or NULL, and libc's `ioctl` is probed */
    struct bpf_shared *shared;
    struct event_source *source; /* until the recording has it */
    struct unwind_maps *unwind_maps;
    struct module_table *plans;
    struct link_closer *closer;
    GArray *calibration_links; /* closing them would hold up the making of others */
    GError *calibration_error;
    bool slot_used[PROCESS_SLOTS];
    unsigned last_slot;
    uint64_t period_start, period_start_cost;
    bool has_warned;
};

/* The probes of one image. They are keyed by file, so they return if a library is loaded again. */
struct uprobe_state {
    struct uprobe_engine *engine;
    unsigned slot;
    uint16_t number;
    pid_t anchor;
    GHashTable *modules; /* the ranges that are linked, by file and offset */
    GArray *links;
    GArray *sharer_links[MAX_SHARERS]; /* for each of the slot's sharers that is a process */
};

/* Whom a link is for. */
struct link_owner {
    pid_t tid;
    uint8_t flags; /* COOKIE_SHARER or 0 */
    GArray *links;
};

static void warn_if_costly(struct uprobe_engine *engine)
{
    uint64_t now = monotonic_ns(), total = __atomic_load_n(&engine->shared->cost, __ATOMIC_RELAXED);
    uint64_t cost = total - engine->period_start_cost, elapsed = now - engine->period_start;
    if (!engine->has_warned && cost * 100 >= MAX(elapsed, COST_PERIOD) * COSTLY_PERCENT) {
        log_info("the probes took %.0f ms of the program's time in the last %.0f ms; "
                 "--engine ptrace is much faster",
                 (double)cost / NS_PER_MS, (double)elapsed / NS_PER_MS);
        engine->has_warned = true;
    }
    if (elapsed >= COST_PERIOD) {
        engine->period_start = now;
        engine->period_start_cost = total;
    }
}

static void free_engine(struct engine *base)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    if (engine->period_start)
        warn_if_costly(engine);
    link_closer_take(engine->closer, engine->calibration_links);
    g_array_unref(engine->calibration_links);
    g_clear_error(&engine->calibration_error);
    if (engine->kprobes)
        kprobes_free(engine->kprobes, engine->closer);
    g_free(base->kprobes);
    link_closer_free(engine->closer);
    if (engine->source)
        engine->source->free(engine->source);
    g_clear_pointer(&engine->unwind_maps, unwind_maps_free);
    if (engine->shared)
        munmap(engine->shared, sizeof *engine->shared);
    programs_close(&engine->perf_programs);
    programs_close(&engine->programs);
    module_table_free(engine->plans);
    g_free(engine);
}

static bool load_programs(struct programs *programs, bool multi, struct kprobes *kprobes,
                          GError **error)
{
    unsigned flags = (multi ? PROGRAMS_MULTI_LINKS : 0) | (kprobes ? PROGRAMS_KPROBES : 0);
    return programs_load(programs, flags, NULL, error) &&
           (!kprobes || kprobes_attach(kprobes, programs, error));
}

static bool load(struct uprobe_engine *engine, GError **error)
{
    const struct engine_context *context = engine->context;
    engine->has_multi = kernel_has_uprobe_multi();
    uint32_t ioctl_row = kprobes_replaced_row(context->table);
    if (ioctl_row && !context->options->no_kprobes)
        engine->kprobes = kprobes_open(NULL);
    if (!load_programs(&engine->programs, engine->has_multi, engine->kprobes, error))
        return false;
    engine->engine.kprobes = engine->kprobes ? kprobes_names(engine->kprobes) : NULL;
    engine->has_uretprobes = kernel_has_safe_uretprobes();

    struct bpf_shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED,
                                     engine->programs.shared_map, 0);
    if (shared == MAP_FAILED)
        return failure_errno(error, "cannot map the BPF programs' memory");
    engine->shared = shared;
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    shared->code_mask = code_address(CODE_ADDRESS_BITS);
    shared->pid_namespace = namespace.st_ino;
    engine->source = perf_source_new(engine->programs.events_map, context->options->buffer_size,
                                     engine->shared, error);
    if (!engine->source)
        return false;
    calibrate_probes(&(struct calibration){&engine->programs, shared, engine->source,
                                           engine->has_multi, engine->has_uretprobes,
                                           engine->calibration_links},
                     &engine->calibration_error);
    engine->slot_used[CALIBRATION_SLOT] = true;

    shared->settings = context->options->capture;
    shared->settings.sample_cost = NS_PER_SECOND / SAMPLE_REFILL_RATE;
    shared->supervised = context->supervised;
    shared->ioctl_row = engine->kprobes ? ioctl_row : 0;
    for (unsigned row = 0; row < context->table->count; row++)
        shared->rows[row] = context->table->probes[row].row;

    engine->unwind_maps =
        unwind_maps_new(engine->programs.unwind_map, engine->programs.rule_cache_map);
    return true;
}

static struct engine *open_engine(const struct engine_context *context, GError **error)
{
    struct uprobe_engine *engine = g_new0(struct uprobe_engine, 1);
    engine->engine.class = &UPROBE_ENGINE;
    engine->context = context;
    engine->plans = module_table_new((GDestroyNotify)plan_free);
    engine->closer = link_closer_new();
    engine->calibration_links = g_array_new(FALSE, FALSE, sizeof(int));
    if (load(engine, error))
        return &engine->engine;
    free_engine(&engine->engine);
    return NULL;
}

static void start(struct engine *base)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    engine->period_start = monotonic_ns();
    engine->period_start_cost = engine->shared->cost;
    if (engine->calibration_error)
        notes_add(
            engine->context->notes, NOTE_REMARK, 0,
            "ALLOCATION TIME includes the cost of the probes, which could not be measured: %s.",
            engine->calibration_error->message);
    recording_add_source(engine->context->recording, g_steal_pointer(&engine->source));
}

static bool add_tracee(struct uprobe_engine *engine, struct tracee *tracee, GError **error)
{
    /* In turn, so that links that are still closing do not meet their slot's next owner. */
    unsigned slot = engine->last_slot;
    do {
        slot = (slot + 1) % PROCESS_SLOTS;
        if (slot == engine->last_slot)
            return failure(error, "at most %d processes can be traced at once", PROCESS_SLOTS - 1);
    } while (engine->slot_used[slot]);
    engine->slot_used[slot] = true;
    engine->last_slot = slot;

    struct process_stat stat = {0};
    if (!engine->context->supervised)
        procfs_stat(tracee->anchor, &stat);
    engine->shared->processes[slot] = (struct process_slot){.start_stack = stat.start_stack};
    struct uprobe_state *binding = g_new(struct uprobe_state, 1);
    *binding = (struct uprobe_state){engine,
                                     slot,
                                     0,
                                     tracee->anchor,
                                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                     g_array_new(FALSE, FALSE, sizeof(int)),
                                     {NULL}};
    tracee->uprobe_state = binding;
    recording_set_filter(
        engine->context->recording, tracee->id,
        &(struct filter){.cells = engine->shared->filter,
                         .python_generation = &engine->shared->processes[slot].python.generation});
    return true;
}

static const struct plan *find_plan(struct uprobe_engine *engine, const struct module *module)
{
    struct plan *plan = module_table_find(engine->plans, module);
    if (!plan) {
        plan = plan_new(module, engine->context->table, engine->context->supervised,
                        engine->has_uretprobes, engine->shared->ioctl_row);
        module_table_add(engine->plans, module, plan);
    }
    for (guint i = 0; i < plan->doubts->len; i++)
        notes_add(engine->context->notes, NOTE_GAP, 0,
                  "%s in %s can leave by a jump that the uprobe engine cannot follow; such calls "
                  "are missing, and count as lost events.",
                  (char *)plan->doubts->pdata[i], elf_file_path(module->file));
    for (guint i = 0; i < plan->refusals->len; i++)
        notes_add(engine->context->notes, NOTE_GAP, 0,
                  "%s in %s begins with an instruction on which the kernel allows no uprobe, so it "
                  "is not traced; use --engine ptrace.",
                  (char *)plan->refusals->pdata[i], elf_file_path(module->file));
    return plan;
}

/* A uprobe inside another tool's patch would run the file's instruction in its place. */
static bool is_safe(struct uprobe_engine *engine, const struct tracee *tracee,
                    const struct code_range *range, const struct point *point)
{
    if (!code_range_holds(range, point->address))
        return false;
    if (tracee_code_is_intact(tracee, range, point->checked_from,
                              point->address + BREAKPOINT_BYTES - point->checked_from))
        return true;
    if (tracee_exists(tracee))
        notes_add(engine->context->notes, NOTE_GAP, tracee->id,
                  "%s in %s has been changed in memory, so it is not traced.", point->symbol,
                  elf_file_path(range->module->file));
    return false;
}

/* A multi link is bound to the first thread, and sees nothing new once that has exited. */
static bool uses_multi_links(const struct uprobe_engine *engine, const struct tracee *tracee)
{
    return engine->has_multi && tracee->anchor == tracee->pid;
}

static bool link_group(struct uprobe_engine *engine, const struct tracee *tracee,
                       const struct link_owner *owner, const struct probe_group *group,
                       GError **error)
{
    bool multi = uses_multi_links(engine, tracee);
    struct programs *programs =
        multi == engine->has_multi ? &engine->programs : &engine->perf_programs;
    if (!programs->object && !programs_load(programs, 0, &engine->programs, error))
        return false;

    return links_create(programs, multi, owner->tid, group, owner->links, error);
}

static bool link_range(struct uprobe_engine *engine, const struct tracee *tracee,
                       const struct link_owner *owner, const struct code_range *range,
                       GError **error)
{
    const struct uprobe_state *binding = tracee->uprobe_state;
    const GArray *points = find_plan(engine, range->module)->points;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", elf_file_fd(range->module->file));
    g_autofree uint64_t *offsets = g_new(uint64_t, points->len);
    g_autofree uint64_t *cookies = g_new(uint64_t, points->len);

    /* Returns first: a call whose entry is seen must be seen to end. */
    for (int at_return = 1; at_return >= 0; at_return--) {
        struct probe_group group = {path, offsets, cookies, 0, at_return};
        for (guint i = 0; i < points->len; i++) {
            const struct point *point = &g_array_index(points, struct point, i);
            enum probe_action action = engine->shared->rows[point->row].action;
            bool is_hooked = tracee->has_control_hooks && (point->flags & COOKIE_ENTRY) &&
                             (action == ACTION_LOADER || action == ACTION_SHUTDOWN);
            if (is_hooked || (at_return && !(point->style & STYLE_URETPROBE)) ||
                !is_safe(engine, tracee, range, point))
                continue;
            union probe_cookie cookie = {.row = point->row,
                                         .flags = point->flags | owner->flags,
                                         .style = point->style,
                                         .slot = binding->slot,
                                         .binding = binding->number};
            offsets[group.count] = point->offset;
            cookies[group.count++] = cookie.word;
        }
        if (group.count && !link_group(engine, tracee, owner, &group, error)) {
            g_prefix_error(error, "%s: ", elf_file_path(range->module->file));
            return false;
        }
    }
    return true;
}

static bool link_new_ranges(struct uprobe_engine *engine, const struct tracee *tracee,
                            GError **error)
{
    struct uprobe_state *binding = tracee->uprobe_state;
    struct link_owner owner = {binding->anchor, 0, binding->links};
    bool linked = true;
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (!range->module || !range->module->sites->len)
            continue;
        char *key =
            g_strdup_printf("%s %" G_GUINT64_FORMAT, range->module->identity, range->offset);
        if (g_hash_table_add(binding->modules, key))
            linked &= link_range(engine, tracee, &owner, range, linked ? error : NULL);
    }
    return linked;
}

static void add_thread(struct engine *base, struct tracee *tracee, const struct new_thread *thread)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    struct uprobe_state *binding = tracee->uprobe_state;
    struct process_slot *process = &engine->shared->processes[binding->slot];
    /* Perf links go by the address space, and multi links by the process. */
    if (thread->pid == tracee->pid || !uses_multi_links(engine, tracee))
        return;
    unsigned index = 0;
    while (index < MAX_SHARERS && process->sharers[index])
        index++;
    g_autoptr(GError) error = NULL;
    if (index == MAX_SHARERS) {
        error_set(&error, 0, "there are over %d at once", MAX_SHARERS);
    } else {
        process->sharers[index] = thread->tid;
        process->sharer_count++;
        binding->sharer_links[index] = g_array_new(FALSE, FALSE, sizeof(int));
    }
    for (guint i = 0; !error && thread->tid == thread->pid && i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        struct link_owner owner = {thread->tid, COOKIE_SHARER, binding->sharer_links[index]};
        if (range->module && range->module->sites->len)
            link_range(engine, tracee, &owner, range, &error);
    }
    if (error && !procfs_is_dying(thread->pid))
        notes_add(engine->context->notes, NOTE_GAP, tracee->id,
                  "A child that shares the memory of %s is not traced: %s.", tracee->name,
                  error->message);
}

static void drop_sharer(struct uprobe_state *binding, unsigned index)
{
    struct process_slot *process = &binding->engine->shared->processes[binding->slot];
    __atomic_store_n(&process->sharers[index], 0, __ATOMIC_SEQ_CST);
    process->sharer_count--;
    link_closer_take(binding->engine->closer, binding->sharer_links[index]);
    g_clear_pointer(&binding->sharer_links[index], g_array_unref);
}

static void remove_thread(struct tracee *tracee, pid_t tid)
{
    struct uprobe_state *binding = tracee->uprobe_state;
    for (unsigned i = 0; i < MAX_SHARERS; i++)
        if (binding->engine->shared->processes[binding->slot].sharers[i] == (uint32_t)tid)
            drop_sharer(binding, i);
}

static bool place_probes(struct engine *base, struct tracee *tracee, GError **error)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    if (!tracee->uprobe_state && !add_tracee(engine, tracee, error))
        return false;
    struct uprobe_state *binding = tracee->uprobe_state;
    struct process_slot *process = &engine->shared->processes[binding->slot];
    uint64_t ranges;
    if (!unwind_maps_add_code(engine->unwind_maps, tracee->code, &ranges, error))
        return false;
    unwind_maps_retire_code(engine->unwind_maps,
                            __atomic_exchange_n(&process->ranges, ranges, __ATOMIC_RELEASE));
    if (engine->shared->settings.python_depth)
        python_runtime_publish(tracee->code, &process->python);
    if (!engine->context->options->through_shutdown)
        python_runtime_publish_shutdown(tracee->code, &process->python);

    g_autoptr(GArray) old_links = g_array_new(FALSE, FALSE, sizeof(int));
    if (binding->anchor != tracee->anchor) {
        g_array_append_vals(old_links, binding->links->data, binding->links->len);
        g_array_set_size(binding->links, 0);
        g_hash_table_remove_all(binding->modules);
        binding->anchor = tracee->anchor;
        binding->number++;
    }
    bool linked = link_new_ranges(engine, tracee, error);
    if (engine->kprobes)
        linked &= kprobes_follow(engine->kprobes, tracee, binding->slot, engine->context->table,
                                 linked ? error : NULL);

    /* All begin at once: an allocation seen before its release can be would be a false leak. */
    __atomic_store_n(&process->binding, binding->number, __ATOMIC_RELEASE);
    __atomic_store_n(&process->image, tracee->id, __ATOMIC_RELEASE);
    link_closer_take(engine->closer, old_links);
    return linked;
}

static void remove_tracee(struct engine *base, struct tracee *tracee)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    g_autofree struct uprobe_state *binding = g_steal_pointer(&tracee->uprobe_state);
    if (!binding)
        return;
    struct process_slot *process = &engine->shared->processes[binding->slot];
    __atomic_store_n(&process->image, 0, __ATOMIC_SEQ_CST);
    moved_code_repair(tracee, process, engine->plans, engine->context->notes);
    for (unsigned i = 0; i < MAX_SHARERS; i++)
        if (binding->sharer_links[i])
            drop_sharer(binding, i);
    if (engine->kprobes)
        kprobes_note_gaps(engine->kprobes, tracee, process, engine->context->notes);
    unwind_maps_retire_code(engine->unwind_maps, process->ranges);
    engine->slot_used[binding->slot] = false;
    link_closer_take(engine->closer, binding->links);
    g_array_unref(binding->links);
    g_hash_table_unref(binding->modules);
}

static void tick(struct engine *base, struct tracee *tracee)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    const struct uprobe_state *binding = tracee->uprobe_state;
    moved_code_repair(tracee, &engine->shared->processes[binding->slot], engine->plans,
                      engine->context->notes);
    warn_if_costly(engine);
}

static bool claim_signal(struct engine *base, struct tracee *tracee, const siginfo_t *signal)
{
    struct uprobe_engine *engine = (struct uprobe_engine *)base;
    const struct uprobe_state *binding = tracee->uprobe_state;
    uint64_t *holds = &engine->shared->processes[binding->slot].holds;
    /* A socket's urgent data looks the same, but is not counted. */
    if ((signal->si_signo != HOLD_SIGNAL && signal->si_signo != SECOND_HOLD_SIGNAL) ||
        signal->si_code != SI_KERNEL || !__atomic_load_n(holds, __ATOMIC_RELAXED))
        return false;
    __atomic_fetch_sub(holds, 1, __ATOMIC_RELAXED);
    return true;
}

/* Loads the programs, and binds one to the first byte of memtrace's own file, which never runs. */
static bool check(GPtrArray *findings, GError **error)
{
    bool multi = kernel_has_uprobe_multi();
    struct programs programs;
    if (!programs_load(&programs, multi ? PROGRAMS_MULTI_LINKS : 0, NULL, error))
        return false;
    const uint64_t zero = 0;
    struct probe_group group = {"/proc/self/exe", &zero, &zero, 1, false};
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(links, (GDestroyNotify)close_fd);
    bool works = multi || links_create(&programs, false, getpid(), &group, links, error);
    programs_close(&programs);

    g_ptr_array_add(findings,
                    g_strdup(multi ? "uprobe_multi links: yes"
                                   : "uprobe_multi links: no, so removing a process's probes takes "
                                     "seconds; Linux 6.10 and later have them"));
    if (!kernel_has_safe_uretprobes())
        g_ptr_array_add(findings,
                        g_strdup("uretprobes: may be unsafe under seccomp here, so slower "
                                 "probes on each exit are used"));
    g_ptr_array_add(findings, kprobes_examine());
    return works;
}

const struct engine_class UPROBE_ENGINE = {
    .name = "uprobe",
    .check = check,
    .open = open_engine,
    .start = start,
    .free = free_engine,
    .place_probes = place_probes,
    .remove_tracee = remove_tracee,
    .claim_signal = claim_signal,
    .tick = tick,
    .add_thread = add_thread,
    .remove_thread = remove_thread,
};
