#include "collect/engine/ptrace/recorder_instance.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/user.h>

#include "collect/engine/ptrace/calibration.h"
#include "collect/engine/ptrace/index_writer.h"
#include "collect/engine/ptrace/landings.h"
#include "collect/engine/ptrace/link.h"
#include "collect/engine/ptrace/patches.h"
#include "collect/engine/ptrace/threads.h"
#include "collect/engine/ptrace/trapper.h"
#include "collect/engine/ptrace/unwind_ranges.h"
#include "process/hold.h"
#include "process/python_runtime.h"

/* The hooks of one range. */
struct job {
    const struct code_range *range;
    const struct hook_plan *plan;
    struct hook_setting setting;
    struct hook_code *codes; /* NULL until they are in the process */
    struct indexed_area area;
};

static void clear_job(void *job)
{
    g_free(((struct job *)job)->codes);
}

static void refuse(struct installer *installer, const struct image *image,
                   const struct module *module, const struct site *site, const char *reason)
{
    /* The other rows only make rare cases tidier. */
    const struct probe *probe = &installer->setup.table->probes[site->row];
    bool matters = row_has_layer(&probe->row) || probe->row.action == ACTION_LOADER;
    /* The supervisor stays attached in place of a control hook. */
    if (!installer->setup.records || (!matters && probe_control_call(probe)))
        return;
    notes_add(installer->notes, matters ? NOTE_GAP : NOTE_REMARK, image->id,
              "%s in %s cannot be hooked safely, so it is not traced: %s.", site->symbol,
              elf_file_path(module->file), reason);
}

static const struct hook_plan *find_plan(struct installer *installer, const struct image *image,
                                         const struct module *module)
{
    struct hook_plan *plan = g_hash_table_lookup(installer->plans, module);
    if (plan)
        return plan;
    plan = hook_plan_new(module, installer->setup.table, installer->setup.records);
    g_hash_table_insert(installer->plans, (void *)module, plan);
    for (guint i = 0; i < plan->refusals->len; i++) {
        const struct refusal *refusal = &g_array_index(plan->refusals, struct refusal, i);
        refuse(installer, image, module, refusal->site, refusal->reason);
    }
    return plan;
}

static GArray *plan_jobs(struct installation *installation, struct installer *installer,
                         const struct image *image)
{
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(struct job));
    g_array_set_clear_func(jobs, clear_job);
    uint64_t postponed = installation->postponed;
    installation->postponed = 0;
    for (guint i = 0; i < image->code->len; i++) {
        const struct code_range *range = &g_array_index(image->code, struct code_range, i);
        if (!(range->is_new || range->start == postponed) || !range->module ||
            !range->module->sites->len)
            continue;
        struct job job = {
            .range = range,
            .plan = find_plan(installer, image, range->module),
            .setting = {.recorder_id = installer->setup.recorder_id, .bias = range->bias},
        };
        for (guint j = 0; j < job.plan->refusals->len; j++) {
            const struct site *site = g_array_index(job.plan->refusals, struct refusal, j).site;
            if (probe_control_call(&installer->setup.table->probes[site->row]))
                installation->lacks_control_hook = true;
        }
        if (!job.plan->hooks->len)
            continue;
        if (job.plan->needs_landing)
            job.setting.landing =
                landing_choose(installer->landings, image, range, installer->landing_room);
        if (job.plan->copies_arguments)
            job.setting.wide_landing = landing_choose(installer->landings, image, range,
                                                      USER_STACK_WORDS * sizeof(uint64_t));
        if (job.plan->needs_landing && !job.setting.landing.address && !installation->channel &&
            landing_may_come(image, range))
            installation->postponed = range->start;
        else
            g_array_append_val(jobs, job);
    }
    return jobs;
}

static size_t generate_hooks(GByteArray *code, uint64_t base, void *context)
{
    struct job *job = context;
    struct cfi_writer rules = cfi_writer_new();
    for (guint i = 0; i < job->plan->hooks->len; i++)
        trampoline_emit(&g_array_index(job->plan->hooks, struct hook, i), &job->setting, code, base,
                        &rules, &job->codes[i]);
    uint64_t eh_frame = cfi_writer_finish(&rules, code, base);
    job->area = (struct indexed_area){base, eh_frame, base + code->len};
    return 0;
}

static void release_channel(void *channel)
{
    channel_unref(channel);
}

static bool give_slots(struct installation *installation, struct installer *installer,
                       const struct image *image, const GArray *threads,
                       struct injection *injection, GError **error)
{
    struct channel *channel = installation->channel;
    installation->ranges = unwind_ranges_new(channel);
    if (!channel->process->uses_shared_clock)
        channel->process->costs = installer->costs;
    recording_set_filter(installer->setup.recording, image->id,
                         &(struct filter){.cells = channel->process->filter,
                                          .release = release_channel,
                                          .owner = channel_ref(channel),
                                          .trap_halt = &channel->process->trap.is_halted});
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        struct slot *slot = channel_take_slot(channel, tid, injection, error);
        if (!slot)
            return false;
        g_hash_table_insert(installation->slots, GINT_TO_POINTER(tid), slot);
    }
    return true;
}

/* Everything but the threads' gs bases, which an injection would put back. */
static bool set_up(struct installation *installation, struct installer *installer,
                   const struct image *image, const GArray *threads, const GArray *regions,
                   struct injection *injection, GError **error)
{
    bool records = installer->setup.records;
    g_autoptr(GArray) areas = code_areas_find(image, regions);
    if (!link_check_free(image, areas, installer->setup.doorbell, error))
        return false;
    for (guint i = 0; records && i < threads->len; i++)
        if (!thread_check_gs(image, g_array_index(threads, pid_t, i), regions, areas, error))
            return false;
    struct channel *channel = channel_open(&installer->setup, image->id, injection, error);
    if (!channel)
        return false;
    installation->channel = channel;
    installation->slots = g_hash_table_new(NULL, NULL);
    installation->areas = g_steal_pointer(&areas);
    installation->patches = g_array_new(FALSE, FALSE, sizeof(struct patch));

    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        channel->process->is_sandboxed |= thread_is_sandboxed(tid);
        if (records && channel->process->is_sandboxed &&
            procfs_status_field(tid, "Seccomp", 10) == SECCOMP_MODE_STRICT)
            channel->process->uses_shared_clock = true;
    }
    return (!records || give_slots(installation, installer, image, threads, injection, error)) &&
           link_recorder(image, installation, injection, error);
}

/* A library that fails costs only its own hooks. `error` is for the first. */
static void write_hooks(struct installation *installation, const struct image *image, GArray *jobs,
                        struct injection *injection, GError **error)
{
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = &g_array_index(jobs, struct job, i);
        job->setting.recorder = installation->recorder;
        job->setting.frame_marker = installation->frame_marker;
        job->codes = g_new(struct hook_code, job->plan->hooks->len);
        g_autoptr(GError) cause = NULL;
        if (code_area_provide(image, injection, installation->areas, job->range, generate_hooks,
                              job, &cause)) {
            unwind_index_add(image, installation->recorder, job->area);
            continue;
        }
        g_clear_pointer(&job->codes, g_free);
        installation->lacks_control_hook |= job->plan->is_libc;
        if (!*error && job->plan->is_needed)
            g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                                       "%s: ", elf_file_path(job->range->module->file));
    }
}

static void write_jumps(struct installation *installation, struct installer *installer,
                        struct image *image, const struct job *job, const GArray *points)
{
    for (guint i = 0; job->codes && i < job->plan->hooks->len; i++) {
        const struct hook *hook = &g_array_index(job->plan->hooks, struct hook, i);
        if (!code_range_holds(job->range, hook->site->address))
            continue;
        uint64_t control = probe_control_call(hook->probe);
        if (job->codes[i].entry &&
            patch_apply(image, job->range, hook, &job->codes[i], installation->areas, points,
                        installation->patches)) {
            image->has_control_hooks |= control == CALL_LOADER;
            installation->has_libc_hooks |= control == SYS_exit_group;
            continue;
        }
        installation->lacks_control_hook |= control != 0;
        if (image_exists(image))
            refuse(installer, image, job->range->module, hook->site,
                   job->codes[i].entry ? "another tool or the program has changed it in memory"
                                       : "no way was found to let exceptions pass the hook");
    }
}

static bool is_in_own_code(const struct installation *installation, const GArray *points, pid_t tid)
{
    for (guint i = 0; i < points->len; i++) {
        const struct resume_point *point = &g_array_index(points, struct resume_point, i);
        if ((!tid || point->tid == tid) && code_areas_hold(installation->areas, point->address))
            return true;
    }
    return false;
}

/* All that are among `regions`, unless a thread is in the midst of using one. */
static void unmap_channels(const struct installation *installation, const struct image *image,
                           const GArray *threads, const GArray *regions, const GArray *points)
{
    if (is_in_own_code(installation, points, 0))
        return;
    OWNED(injection) *injection = injection_new(image, threads);
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (region_is_channel(image, region))
            injection_unmap(injection, region->start, region->end - region->start);
    }
}

static bool provide_trapper(struct installation *installation, struct installer *installer,
                            struct image *image, struct injection *injection, GError **error)
{
    if (installation->has_trapper || !installer->setup.records ||
        (!image->trapper &&
         !trapper_is_wanted(installer->options, installer->setup.table, image, installer->notes)))
        return true;
    if (!image->trapper && !trapper_load(image, injection, &image->trapper, error))
        return false;
    struct code_area area = {image->trapper, image->trapper + trapper_code_size()};
    g_array_append_val(installation->areas, area);
    trapper_connect(installation->channel, installer->options, image->trapper,
                    installation->recorder);
    installation->has_trapper = true;
    return true;
}

static bool place_hooks(struct installation *installation, struct installer *installer,
                        struct image *image, GArray *jobs, GError **error)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool is_first = !installation->channel, records = installer->setup.records;
    /* No other thread can be in a library that this one is still loading. */
    if (!(image->loading_thread && !is_first ? hold_thread(image->loading_thread, threads, error)
                                             : hold_process(image->pid, threads, error)))
        return false;
    g_autoptr(GArray) regions = is_first ? image_regions(image) : NULL;
    if (!image_exists(image) || (is_first && !regions))
        return failure(error, "process %d has just called exec or exit; try again", image->pid);

    if (is_first && threads->len)
        image->trapper = trapper_find(image, g_array_index(threads, pid_t, 0));
    struct injection *injection = injection_new(image, threads);
    bool is_set_up =
        !is_first || set_up(installation, installer, image, threads, regions, injection, error);
    g_autoptr(GError) problem = NULL;
    if (is_set_up) {
        write_hooks(installation, image, jobs, injection, &problem);
        provide_trapper(installation, installer, image, injection, problem ? NULL : &problem);
    }
    injection_free(injection);
    if (!is_set_up)
        return false;

    for (guint i = 0; is_first && records && i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (!thread_enter_slot(tid, g_hash_table_lookup(installation->slots, GINT_TO_POINTER(tid)),
                               regions, error))
            return false;
    }
    g_autoptr(GArray) points = resume_points_find(image, threads);
    for (guint i = 0; i < jobs->len; i++)
        write_jumps(installation, installer, image, &g_array_index(jobs, struct job, i), points);
    if (is_first)
        unmap_channels(installation, image, threads, regions, points);
    if (!problem)
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static int compare_spans(const void *a, const void *b)
{
    uint64_t first = ((const struct address_span *)a)->start,
             second = ((const struct address_span *)b)->start;
    return (first > second) - (first < second);
}

static void publish_probed_pages(struct control *control, const struct image *image)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct address_span));
    for (guint i = 0; i < image->code->len; i++) {
        const struct code_range *range = &g_array_index(image->code, struct code_range, i);
        for (guint j = 0; range->module && j < range->module->sites->len; j++) {
            const struct site *site = &g_array_index(range->module->sites, struct site, j);
            uint64_t start = site->address + range->bias;
            struct address_span span = {start & PAGE_MASK,
                                        (start + site->size + PAGE_SIZE) & PAGE_MASK};
            if (code_range_holds(range, site->address))
                g_array_append_val(spans, span);
        }
    }
    g_array_sort(spans, compare_spans);
    uint32_t count = 0;
    for (guint i = 0; i < spans->len; i++) {
        struct address_span span = g_array_index(spans, struct address_span, i);
        if (count && span.start <= control->kept[count - 1].end)
            control->kept[count - 1].end = MAX(control->kept[count - 1].end, span.end);
        else if (count < MAX_KEPT_SPANS)
            control->kept[count++] = span;
    }
    __atomic_store_n(&control->kept_count, count, __ATOMIC_RELEASE);
}

bool installation_update(struct installation *installation, struct installer *installer,
                         struct image *image, GError **error)
{
    if (installation->code == image->code)
        return true;
    /* Before anything is stopped, as this is the slow part. */
    if (installer->setup.records && !installer->has_costs)
        installer->costs = calibrate_hooks();
    installer->has_costs = true;
    g_autoptr(GArray) jobs = plan_jobs(installation, installer, image);
    bool placed = (installation->channel && !jobs->len) ||
                  place_hooks(installation, installer, image, jobs, error);
    if (!installation->channel)
        return false;

    g_clear_pointer(&installation->code, g_array_unref);
    installation->code = g_array_ref(image->code);
    image->has_libc_hooks = installation->has_libc_hooks && !installation->lacks_control_hook;
    publish_probed_pages(&installation->channel->process->control, image);
    if (!installer->setup.records)
        return placed;
    if (!unwind_ranges_update(installation->ranges, image))
        notes_add(installer->notes, NOTE_REMARK, image->id,
                  "%s has over %d ranges of code, and stacks stop at the later ones.", image->name,
                  MAX_RECORDER_RANGES);
    if (installer->options->allocated_by)
        installer->has_found_allocating_function |= trapper_follow_code(
            installation->channel, image, installer->options->allocated_by, installer->notes);
    if (installer->setup.settings.python_depth)
        python_runtime_publish(image->code, &installation->channel->process->python);
    channel_advance_clock(installation->channel);
    return placed;
}

bool installation_add_thread(struct installation *installation, const struct image *image,
                             pid_t tid, GError **error)
{
    if (!installation->ranges || g_hash_table_contains(installation->slots, GINT_TO_POINTER(tid)))
        return true;
    /* It was born with its parent's slot. */
    thread_mute(tid, installation->channel);
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof tid);
    g_array_append_val(threads, tid);
    struct injection *injection = injection_new(image, threads);
    struct slot *slot = channel_take_slot(installation->channel, tid, injection, error);
    injection_free(injection);
    if (!slot)
        return false;

    g_autoptr(GArray) regions =
        installation->channel->process->is_sandboxed ? procfs_regions(tid) : NULL;
    g_hash_table_insert(installation->slots, GINT_TO_POINTER(tid), slot);
    return thread_enter_slot(tid, slot, regions, error);
}

void installation_remove_thread(struct installation *installation, pid_t tid)
{
    void *slot;
    if (g_hash_table_steal_extended(installation->slots, GINT_TO_POINTER(tid), NULL, &slot))
        slot_close(slot);
}

void installation_spare_child(const struct installation *installation, pid_t child)
{
    if (installation->ranges)
        thread_mute(child, installation->channel);
    OWNED_FD memory = procfs_open(child, "mem", O_RDWR);
    link_break(memory, installation);
    patches_restore(installation->patches, memory);
}

/* A task that shares the memory, but is of another process, is not among the stopped threads. */
static bool holds_all_slots(const struct installation *installation, const GArray *threads)
{
    guint held = 0;
    for (guint i = 0; i < threads->len; i++)
        held += g_hash_table_contains(installation->slots,
                                      GINT_TO_POINTER(g_array_index(threads, pid_t, i)));
    return held == g_hash_table_size(installation->slots);
}

/* The channel goes too, unless a thread is in the midst of using it. */
static void remove_from_process(const struct installation *installation, const struct image *image)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!hold_process(image->pid, threads, NULL))
        return;
    patches_restore(installation->patches, image->memory_fd);
    link_break(image->memory_fd, installation);
    /* The trapper finds out from the channel that it is to end. */
    if (image->trapper || !installation->recorder)
        return;
    g_autoptr(GArray) points = resume_points_find(image, threads);
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        if (!is_in_own_code(installation, points, tid))
            thread_leave_channel(tid, installation->channel, installation->recorder);
    }
    g_autoptr(GArray) regions = image_regions(image);
    if (regions && holds_all_slots(installation, threads))
        unmap_channels(installation, image, threads, regions, points);
}

void installation_clear(struct installation *installation, const struct image *image)
{
    if (!installation->channel)
        return;
    if (!image->is_exiting && image_exists(image))
        remove_from_process(installation, image);

    channel_close(installation->channel);
    g_clear_pointer(&installation->ranges, unwind_ranges_free);
    channel_unref(installation->channel);
    g_hash_table_unref(installation->slots);
    g_array_unref(installation->areas);
    g_array_unref(installation->patches);
    g_clear_pointer(&installation->code, g_array_unref);
}
