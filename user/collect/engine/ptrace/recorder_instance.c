#include "collect/engine/ptrace/recorder_instance.h"

#include <fcntl.h>
#include <link.h>
#include <linux/seccomp.h>
#include <string.h>

#include "base/arrays.h"
#include "collect/engine/ptrace/calibration.h"
#include "collect/engine/ptrace/index_writer.h"
#include "collect/engine/ptrace/landings.h"
#include "collect/engine/ptrace/link.h"
#include "collect/engine/ptrace/patches.h"
#include "collect/engine/ptrace/probed_pages.h"
#include "collect/engine/ptrace/python_hooks.h"
#include "collect/engine/ptrace/threads.h"
#include "collect/engine/ptrace/trapper.h"
#include "collect/engine/ptrace/unwind_ranges.h"
#include "collect/engine/ptrace/veneers.h"
#include "machine/cpu.h"
#include "process/hold.h"
#include "process/python_runtime.h"

/* The hooks of one range. */
struct job {
    const struct code_range *range;
    const struct hook_plan *plan;
    struct hook_setting setting;
    struct trampoline *codes; /* NULL until they are in the process */
    struct indexed_area area;
    struct redirects redirects;
};

static void clear_job(void *job)
{
    g_free(((struct job *)job)->codes);
}

static void refuse(struct recorder_context *shared, const struct tracee *tracee,
                   const struct module *module, const struct probe_site *site, const char *reason)
{
    /* The other rows only make rare cases tidier. */
    const struct probe *probe = &shared->setup.table->probes[site->row];
    bool matters = row_has_layer(&probe->row) || probe->row.action == ACTION_LOADER;
    /* The supervisor stays attached in place of a control hook. */
    if (!shared->setup.records || (!matters && probe_control_call(probe)))
        return;
    notes_add(shared->notes, matters ? NOTE_GAP : NOTE_REMARK, tracee->id,
              "%s in %s cannot be hooked safely, so it is not traced: %s.", site->symbol,
              elf_file_path(module->file), reason);
}

static const struct hook_plan *find_plan(struct recorder_context *shared,
                                         const struct tracee *tracee, const struct module *module)
{
    struct hook_plan *plan = module_table_find(shared->plans, module);
    if (!plan) {
        plan = hook_plan_new(module, shared->setup.table, shared->setup.records);
        module_table_add(shared->plans, module, plan);
    }
    for (guint i = 0; i < plan->refusals->len; i++) {
        const struct refusal *refusal = &g_array_index(plan->refusals, struct refusal, i);
        refuse(shared, tracee, module, refusal->site, refusal->reason);
    }
    return plan;
}

static GArray *plan_jobs(struct recorder_instance *instance, struct recorder_context *shared,
                         const struct tracee *tracee)
{
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(struct job));
    g_array_set_clear_func(jobs, clear_job);
    uint64_t postponed = instance->postponed;
    instance->postponed = 0;
    for (guint i = 0; i < (postponed ? tracee->code->len : tracee->new_code_end); i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (!(range->is_new || range->start == postponed) || !range->module ||
            !(range->module->sites->len || range->module->python))
            continue;
        struct job job = {
            .range = range,
            .plan = find_plan(shared, tracee, range->module),
            .setting = {.recorder_id = shared->setup.recorder_id, .bias = range->bias},
        };
        for (guint j = 0; j < job.plan->refusals->len; j++) {
            const struct probe_site *site =
                g_array_index(job.plan->refusals, struct refusal, j).site;
            if (probe_control_call(&shared->setup.table->probes[site->row]))
                instance->lacks_control_hook = true;
        }
        if (!job.plan->hooks->len)
            continue;
        if (job.plan->needs_landing)
            job.setting.landing =
                landing_choose(shared->landings, tracee, range, shared->landing_room);
        if (job.plan->copies_arguments)
            job.setting.wide_landing = landing_choose(shared->landings, tracee, range,
                                                      USER_STACK_WORDS * sizeof(uint64_t));
        bool lacks_landing = (job.plan->needs_landing && !job.setting.landing.address) ||
                             (job.plan->copies_arguments && !job.setting.wide_landing.address);
        if (lacks_landing && !instance->channel && landing_may_come(tracee, range))
            instance->postponed = range->start;
        else
            g_array_append_val(jobs, job);
    }
    return jobs;
}

static size_t generate_hooks(GByteArray *code, uint64_t base, void *context)
{
    struct job *job = context;
    struct cfi_writer rules = cfi_writer_new();
    guint redirects_at = code->len;
    job->setting.redirects = base + redirects_at;
    if (job->plan->has_python_hooks)
        g_byte_array_set_size(code, redirects_at + sizeof job->redirects);
    for (guint i = 0; i < job->plan->hooks->len; i++)
        hook_emit(&g_array_index(job->plan->hooks, struct hook, i), &job->setting, code, base,
                  &rules, &job->codes[i]);
    if (job->plan->has_python_hooks) {
        job->redirects = python_hooks_redirects(job->plan, job->codes, job->setting.bias);
        memcpy(code->data + redirects_at, &job->redirects, sizeof job->redirects);
    }
    uint64_t eh_frame = cfi_writer_finish(&rules, code, base);
    job->area = (struct indexed_area){base, eh_frame, base + code->len};
    return 0;
}

static void release_channel(void *channel)
{
    channel_unref(channel);
}

static bool give_slots(struct recorder_instance *instance, struct recorder_context *shared,
                       const struct tracee *tracee, const GArray *threads,
                       struct injection *injection, GError **error)
{
    struct channel *channel = instance->channel;
    instance->ranges = unwind_ranges_new(channel);
    if (!channel->process->uses_shared_clock)
        channel->process->costs = shared->costs;
    recording_set_filter(
        shared->setup.recording, tracee->id,
        &(struct filter){.cells = channel->process->filter,
                         .release = release_channel,
                         .owner = channel_ref(channel),
                         .trap_halt = &channel->process->trap.is_halted,
                         .python_generation = &channel->process->python.generation});
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        struct thread_slot *slot = channel_take_slot(channel, tid, injection, error);
        if (!slot)
            return false;
        g_hash_table_insert(instance->slots, GINT_TO_POINTER(tid), slot);
    }
    return true;
}

/* Everything but the threads' slot registers, which an injection would put back. */
static bool set_up(struct recorder_instance *instance, struct recorder_context *shared,
                   struct tracee *tracee, const GArray *threads, const GArray *regions,
                   struct injection *injection, GError **error)
{
    bool records = shared->setup.records;
    g_autoptr(GArray) areas = code_areas_find(tracee, regions);
    if (!link_check_free(tracee, areas, shared->setup.doorbell, error))
        return false;
    for (guint i = 0; records && i < threads->len; i++)
        if (!thread_check_slot_register(tracee, g_array_index(threads, pid_t, i), regions, areas,
                                        error))
            return false;
    struct first_memory memory = {.code_size = link_first_code_size(tracee)};
    struct first_memory *first = injection_is_at_start(injection) ? &memory : NULL;
    struct channel *channel = channel_open(&shared->setup, tracee->id, injection, first, error);
    if (!channel)
        return false;
    instance->channel = channel;
    tracee->slot_table = records ? channel->address + offsetof(struct recorder_process, slots) : 0;
    instance->slots = g_hash_table_new(NULL, NULL);
    tracee->own_areas = g_steal_pointer(&areas);
    instance->patches = g_array_new(FALSE, FALSE, sizeof(struct patch));
    instance->redirects = g_array_new(FALSE, FALSE, sizeof(struct redirects));

    for (guint i = 0; !first && i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        channel->process->is_sandboxed |= thread_is_sandboxed(tid);
        if (records && STRICT_SECCOMP_FORBIDS_TICKS && channel->process->is_sandboxed &&
            procfs_status_field(tid, "Seccomp", 10) == SECCOMP_MODE_STRICT)
            channel->process->uses_shared_clock = true;
    }
    return (!records || give_slots(instance, shared, tracee, threads, injection, error)) &&
           link_recorder(tracee, instance, injection, first, error);
}

static struct address_span span_of_hooks(const struct job *job)
{
    struct address_span span = {UINT64_MAX, 0};
    FOR_EACH_IN (const struct hook, hook, job->plan->hooks) {
        span.start = MIN(span.start, hook->prologue->address + job->range->bias);
        span.end = MAX(span.end, hook->prologue->address + job->range->bias);
    }
    return span;
}

static bool provide_hooks(struct recorder_instance *instance, const struct tracee *tracee,
                          struct job *job, struct injection *injection, GError **error)
{
    struct address_span hooked = span_of_hooks(job), room = veneers_room(job->range);
    if (code_area_provide(tracee, injection, tracee->own_areas, &instance->spare, &hooked,
                          generate_hooks, job, error))
        return true;
    if (room.start == room.end ||
        !code_area_provide(tracee, injection, tracee->own_areas, &instance->spare, NULL,
                           generate_hooks, job, NULL) ||
        !veneers_provide(tracee, job->range, hooked, job->codes, job->plan->hooks->len))
        return false;
    g_clear_error(error);
    return true;
}

/* A library that fails costs only its own hooks. `error` is for the first. */
static void write_hooks(struct recorder_instance *instance, const struct tracee *tracee,
                        GArray *jobs, struct injection *injection, GError **error)
{
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = &g_array_index(jobs, struct job, i);
        job->setting.recorder = instance->recorder;
        job->setting.frame_marker = instance->frame_marker;
        job->codes = g_new(struct trampoline, job->plan->hooks->len);
        g_autoptr(GError) cause = NULL;
        if (provide_hooks(instance, tracee, job, injection, &cause)) {
            unwind_index_add(tracee, instance->recorder, job->area);
            continue;
        }
        g_clear_pointer(&job->codes, g_free);
        instance->lacks_control_hook |= job->plan->is_libc;
        if (!*error && job->plan->is_needed)
            g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                                       "%s: ", elf_file_path(job->range->module->file));
    }
}

static void give_up_hook(struct recorder_instance *instance, struct recorder_context *shared,
                         const struct tracee *tracee, const struct job *job,
                         const struct hook *hook, const char *reason)
{
    uint64_t control = probe_control_call(hook->probe);
    instance->lacks_control_hook |= control && control != CALL_SHUTDOWN && control != CALL_CLEANUP;
    if (tracee_exists(tracee))
        refuse(shared, tracee, job->range->module, hook->site, reason);
}

static void write_jumps(struct recorder_instance *instance, struct recorder_context *shared,
                        struct tracee *tracee, const struct job *job, const GArray *points)
{
    if (job->codes && job->redirects.count)
        g_array_append_val(instance->redirects, job->redirects);
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(struct jump_site));
    for (guint i = 0; job->codes && i < job->plan->hooks->len; i++) {
        struct jump_site site = {&g_array_index(job->plan->hooks, struct hook, i), &job->codes[i],
                                 false};
        if (!code_range_holds(job->range, site.hook->site->address))
            continue;
        if (site.code->entry)
            g_array_append_val(sites, site);
        else
            give_up_hook(instance, shared, tracee, job, site.hook,
                         "no way was found to let exceptions pass the hook");
    }
    patches_apply(tracee, job->range, sites, points, instance->patches);
    FOR_EACH_IN (const struct jump_site, site, sites) {
        uint64_t control = site->is_hooked ? probe_control_call(site->hook->probe) : 0;
        tracee->has_control_hooks |= control == CALL_LOADER;
        instance->has_libc_hooks |= control == SYS_exit_group;
        if (!site->is_hooked)
            give_up_hook(instance, shared, tracee, job, site->hook,
                         "another tool or the program has changed it in memory");
    }
}

static bool is_in_own_code(const struct tracee *tracee, const GArray *points, pid_t tid)
{
    for (guint i = 0; i < points->len; i++) {
        const struct resume_point *point = &g_array_index(points, struct resume_point, i);
        if ((!tid || point->tid == tid) && code_areas_hold(tracee->own_areas, point->address))
            return true;
    }
    return false;
}

/* All that are among `regions`, unless a thread is in the midst of using one. */
static void unmap_channels(const struct tracee *tracee, const GArray *threads,
                           const GArray *regions, const GArray *points)
{
    if (is_in_own_code(tracee, points, 0))
        return;
    OWNED(injection) *injection = injection_new(tracee, threads);
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (region_is_channel(tracee, region))
            injection_unmap(injection, region->start, region->end - region->start);
    }
}

static bool provide_trapper(struct recorder_instance *instance, struct recorder_context *shared,
                            struct tracee *tracee, struct injection *injection, GError **error)
{
    if (instance->has_trapper || !shared->setup.records ||
        (!tracee->trapper &&
         !trapper_is_wanted(shared->options, shared->setup.table, tracee, shared->notes)))
        return true;
    if (!tracee->trapper && !trapper_load(tracee, injection, &tracee->trapper, error))
        return false;
    struct code_area area = {tracee->trapper, tracee->trapper + trapper_code_size()};
    g_array_append_val(tracee->own_areas, area);
    trapper_connect(instance->channel, shared->options, tracee->trapper, instance->recorder);
    instance->has_trapper = true;
    return true;
}

/* A task that shares the memory, but is of another process, is not among the stopped threads. */
static bool holds_all_slots(const struct recorder_instance *instance, const GArray *threads)
{
    guint held = 0;
    for (guint i = 0; i < threads->len; i++)
        held += g_hash_table_contains(instance->slots,
                                      GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
    return held == g_hash_table_size(instance->slots);
}

static void remove_hooks(const struct recorder_instance *instance, int memory_fd)
{
    for (guint i = 0; i < instance->redirects->len; i++)
        redirects_undo(&g_array_index(instance->redirects, struct redirects, i), memory_fd);
    patches_restore(instance->patches, memory_fd);
}

static bool place_hooks(struct recorder_instance *instance, struct recorder_context *shared,
                        struct tracee *tracee, GArray *jobs, GError **error)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool is_first = !instance->channel, records = shared->setup.records;
    /* No other thread can be in a library that this one is still loading. */
    pid_t only = tracee->first_regions ? tracee->pid : is_first ? 0 : tracee->loading_thread;
    if (!(only ? hold_thread(only, threads, error) : hold_process(tracee->pid, threads, error)))
        return false;
    g_autoptr(GArray) regions = tracee->first_regions ? g_array_ref(tracee->first_regions)
                                : is_first            ? tracee_regions(tracee)
                                                      : NULL;
    if (!tracee_exists(tracee) || (is_first && !regions))
        return failure(error, "process %d has just called exec or exit; try again", tracee->pid);

    if (is_first && threads->len)
        tracee->trapper = trapper_find(tracee, g_array_index(threads, pid_t, 0));
    struct injection *injection = injection_new(tracee, threads);
    bool is_set_up =
        !is_first || set_up(instance, shared, tracee, threads, regions, injection, error);
    g_autoptr(GError) problem = NULL;
    if (is_set_up) {
        write_hooks(instance, tracee, jobs, injection, &problem);
        provide_trapper(instance, shared, tracee, injection, problem ? NULL : &problem);
    }
    injection_free(injection);
    if (!is_set_up)
        return false;

    for (guint i = 0; is_first && records && i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (!thread_enter_slot(tid, g_hash_table_lookup(instance->slots, GINT_TO_POINTER(tid)),
                               regions, error))
            return false;
    }
    g_autoptr(GArray) points = resume_points_find(tracee, threads);
    for (guint i = 0; i < jobs->len; i++)
        write_jumps(instance, shared, tracee, &g_array_index(jobs, struct job, i), points);
    /* Each time, as the loader may have yet to relocate the pointers of a file that is new. */
    for (guint i = 0; i < instance->redirects->len && holds_all_slots(instance, threads); i++)
        redirects_apply(&g_array_index(instance->redirects, struct redirects, i), tracee->memory_fd,
                        tracee->own_areas);
    if (is_first)
        unmap_channels(tracee, threads, regions, points);
    if (!problem)
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static bool has_new_sites(const struct tracee *tracee)
{
    for (guint i = 0; i < tracee->new_code_end; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (range->is_new && range->module && range->module->sites->len)
            return true;
    }
    return false;
}

bool recorder_instance_update(struct recorder_instance *instance, struct recorder_context *shared,
                              struct tracee *tracee, GError **error)
{
    if (instance->code == tracee->code)
        return true;
    /* Before anything is stopped, as this is the slow part. */
    if (shared->setup.records && !shared->has_costs)
        shared->costs = calibrate_hooks();
    shared->has_costs = true;
    g_autoptr(GArray) jobs = plan_jobs(instance, shared, tracee);
    bool placed =
        (instance->channel && !jobs->len) || place_hooks(instance, shared, tracee, jobs, error);
    if (!instance->channel)
        return false;
    /* The program is about to run, and may put something else there. */
    if (instance->code || !tracee->has_control_hooks)
        instance->spare = (struct code_area){0};

    g_clear_pointer(&instance->code, g_array_unref);
    instance->code = g_array_ref(tracee->code);
    tracee->has_libc_hooks = instance->has_libc_hooks && !instance->lacks_control_hook;
    struct control_state *control = &instance->channel->process->control;
    if (tracee->loader_debug)
        control->loader_state = (int *)(tracee->loader_debug + offsetof(struct r_debug, r_state));
    if (tracee->has_lost_code || has_new_sites(tracee))
        probed_pages_publish(control, tracee);
    bool python_may_differ = tracee->has_lost_code || tracee->has_new_python;
    if (python_may_differ && !shared->options->through_shutdown)
        python_runtime_publish_shutdown(tracee->code, &instance->channel->process->python);
    if (!shared->setup.records)
        return placed;
    if (!unwind_ranges_update(instance->ranges, tracee))
        notes_add(shared->notes, NOTE_REMARK, tracee->id,
                  "%s has over %d ranges of code, and stacks stop at the later ones.", tracee->name,
                  MAX_RECORDER_RANGES);
    if (shared->options->allocated_by)
        shared->has_found_allocating_function |= trapper_follow_code(
            instance->channel, tracee, shared->options->allocated_by, shared->notes);
    /* It also depends on libc, which comes after a program that has Python built in. */
    if (shared->setup.settings.python_depth)
        python_runtime_publish(tracee->code, &instance->channel->process->python);
    instance->channel->process->sees_python_objects = instance->redirects->len > 0;
    channel_advance_clock(instance->channel);
    return placed;
}

bool recorder_instance_add_thread(struct recorder_instance *instance, const struct tracee *tracee,
                                  pid_t tid, GError **error)
{
    if (!instance->ranges || g_hash_table_contains(instance->slots, GINT_TO_POINTER(tid)))
        return true;
    /* It was born with its parent's slot. */
    thread_mute(tid, instance->channel);
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof tid);
    g_array_append_val(threads, tid);
    struct injection *injection = injection_new(tracee, threads);
    struct thread_slot *slot = channel_take_slot(instance->channel, tid, injection, error);
    injection_free(injection);
    if (!slot)
        return false;

    g_autoptr(GArray) regions =
        instance->channel->process->is_sandboxed ? procfs_regions(tid) : NULL;
    g_hash_table_insert(instance->slots, GINT_TO_POINTER(tid), slot);
    return thread_enter_slot(tid, slot, regions, error);
}

void recorder_instance_remove_thread(struct recorder_instance *instance, pid_t tid)
{
    void *slot;
    if (g_hash_table_steal_extended(instance->slots, GINT_TO_POINTER(tid), NULL, &slot))
        thread_leave_slot(slot);
}

void recorder_instance_spare_child(const struct recorder_instance *instance, pid_t child)
{
    if (instance->ranges)
        thread_mute(child, instance->channel);
    OWNED_FD memory = procfs_open(child, "mem", O_RDWR);
    link_break(memory, instance);
    remove_hooks(instance, memory);
}

/* The channel goes too, unless a thread is in the midst of using it. */
static void remove_from_process(const struct recorder_instance *instance,
                                const struct tracee *tracee)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!hold_process(tracee->pid, threads, NULL))
        return;
    remove_hooks(instance, tracee->memory_fd);
    link_break(tracee->memory_fd, instance);
    /* The trapper finds out from the channel that it is to end. */
    if (tracee->trapper || !instance->recorder)
        return;
    g_autoptr(GArray) points = resume_points_find(tracee, threads);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (!is_in_own_code(tracee, points, tid))
            thread_leave_channel(tid, instance->channel, instance->recorder);
    }
    g_autoptr(GArray) regions = tracee_regions(tracee);
    if (regions && holds_all_slots(instance, threads))
        unmap_channels(tracee, threads, regions, points);
}

void recorder_instance_clear(struct recorder_instance *instance, const struct tracee *tracee)
{
    if (!instance->channel)
        return;
    if (!tracee->is_exiting && tracee_exists(tracee))
        remove_from_process(instance, tracee);

    channel_close(instance->channel);
    g_clear_pointer(&instance->ranges, unwind_ranges_free);
    channel_unref(instance->channel);
    g_hash_table_unref(instance->slots);
    g_array_unref(instance->patches);
    g_array_unref(instance->redirects);
    g_clear_pointer(&instance->code, g_array_unref);
}

struct recorder_process *recorder_process_of(const struct tracee *tracee)
{
    const struct recorder_instance *instance = tracee->recorder_instance;
    return instance && instance->channel ? instance->channel->process : NULL;
}
