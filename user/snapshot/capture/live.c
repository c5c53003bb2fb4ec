#include "snapshot/capture/live.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "abi/recorder_memory.h"
#include "base/log.h"
#include "process/code_areas.h"
#include "process/hold.h"
#include "process/restart.h"
#include "snapshot/capture/allocator_exit.h"
#include "snapshot/capture/freeze.h"
#include "snapshot/capture/kernel_words.h"
#include "snapshot/capture/live_memory.h"
#include "thread/thread.h"

#define FORKED_WITHOUT_EXEC 0x40 /* PF_FORKNOEXEC */
#define ALLOCATOR_TIMEOUT (200 * NS_PER_MS)

static void add_span(GArray *spans, uint64_t start, uint64_t end)
{
    g_array_append_vals(spans, &(struct address_span){start, end}, 1);
}

static void find_own_spans(struct address_space *space, const struct tracee *tracee)
{
    g_autoptr(GArray) areas = tracee->own_areas ? g_array_ref(tracee->own_areas)
                                                : code_areas_find(tracee, space->regions);
    FOR_EACH_IN (const struct code_area, area, areas)
        add_span(space->own_spans, area->start, area->end);
    FOR_EACH_IN (const struct region, region, space->regions)
        if (!strcmp(region->path, SHARED_MEMORY_PATH))
            add_span(space->own_spans, region->start, region->end);
}

static const struct module *find_program(const struct tracee *tracee)
{
    size_t size = 0;
    g_autofree Elf64_auxv_t *vector = (void *)procfs_read(tracee->anchor, "auxv", &size);
    for (size_t i = 0; i < size / sizeof *vector; i++) {
        const struct code_range *range =
            vector[i].a_type == AT_ENTRY ? code_range_at(tracee->code, vector[i].a_un.a_val) : NULL;
        if (range)
            return range->module;
    }
    /* An undumpable process hides that. Its libraries are mapped above the program. */
    return tracee->code->len ? g_array_index(tracee->code, struct code_range, 0).module : NULL;
}

static void scan_pages(struct address_space *space, const struct tracee *tracee)
{
    OWNED_FD opened =
        tracee->pagemap_fd < 0 ? procfs_open(tracee->anchor, "pagemap", O_RDONLY) : -1;
    bool is_quick = page_scan_is_quick();
    space->pages =
        page_scan_new(is_quick ? NULL : g_array_ref(space->regions),
                      is_quick ? 0 : procfs_status_field(tracee->anchor, "VmRSS", 10) * KIB);
    while (page_scan_continue(space->pages, MAX(opened, tracee->pagemap_fd), NS_PER_SECOND)) {
    }
}

static void read_threads(struct address_space *space, const GArray *threads, pid_t exiting_thread)
{
    FOR_EACH_IN (const pid_t, tid, threads) {
        struct stopped_thread thread = {.tid = *tid, .is_exiting = *tid == exiting_thread};
        if (THREAD_GET_ALL(*tid, &thread.registers) != 0)
            continue;
        thread_vector_words(*tid, thread.vector_words, VECTOR_WORDS);
        g_array_append_val(space->threads, thread);
    }
}

static void end_overdue_waits(GHashTable *restarts, pid_t pid, const GArray *threads)
{
    FOR_EACH_IN (const pid_t, tid, threads) {
        void *key = GINT_TO_POINTER(*tid);
        if (!g_hash_table_contains(restarts, key))
            g_hash_table_insert(restarts, key, g_new0(struct restart, 1));
        if (!restart_after_hold(g_hash_table_lookup(restarts, key), pid, *tid))
            g_hash_table_remove(restarts, key);
    }
}

static void end_holds(GHashTable *restarts, const GArray *threads)
{
    FOR_EACH_IN (const pid_t, tid, threads) {
        struct restart *restart = g_hash_table_lookup(restarts, GINT_TO_POINTER(*tid));
        if (restart)
            restart_end_hold(restart, *tid);
    }
}

static struct address_space *describe(const struct tracee *tracee,
                                      const struct capture_request *request, GError **error)
{
    g_autoptr(GArray) regions = tracee_regions(tracee);
    struct process_stat stat;
    if (!regions || !procfs_stat(tracee->anchor, &stat) || !tracee_exists(tracee)) {
        error_set(error, ESRCH, "process %d has ended, or executed another program", tracee->pid);
        return NULL;
    }
    struct address_space *space = live_memory_new(tracee, g_steal_pointer(&regions));
    space->pid = tracee->pid;
    space->is_running = request->method == CAPTURE_RUNNING;
    space->start_brk = stat.start_brk;
    space->start_stack = stat.start_stack;
    space->has_executed = procfs_stat(tracee->pid, &stat) && !(stat.flags & FORKED_WITHOUT_EXEC);
    space->code = code_ranges_copy(tracee->code);
    space->program = find_program(tracee);
    find_own_spans(space, tracee);
    scan_pages(space, tracee);
    return space;
}

static struct address_space *stop_and_describe(const struct tracee *tracee,
                                               const struct capture_request *request,
                                               GArray *threads, GError **error)
{
    OWNED(kernel_objects) *objects = kernel_objects_find(tracee->anchor);
    uint64_t start = monotonic_ns();
    bool is_inside = false;
    if (request->method != CAPTURE_RUNNING &&
        !(hold_process(tracee->pid, threads, error) &&
          allocator_exit_await(tracee, threads, request->exiting_thread,
                               request->keeps_still ? 0 : ALLOCATOR_TIMEOUT, &is_inside, error)))
        return NULL;
    if (request->restarts)
        end_overdue_waits(request->restarts, tracee->pid, threads);
    struct address_space *space = describe(tracee, request, error);
    if (!space)
        return NULL;
    const char *doubt = kernel_words_read(space, objects);
    if (space->is_running)
        return space;
    read_threads(space, threads, request->exiting_thread);
    space->stopped_since = start;
    space->is_in_allocator = is_inside;
    space->doubt = g_strdup(is_inside ? "a thread was inside the allocator" : doubt);
    return space;
}

static struct address_space *capture_frozen(const struct tracee *tracee,
                                            const struct capture_request *request, GArray *threads,
                                            GError **error)
{
    struct freeze_plan plan = freeze_plan_for(tracee);
    allocator_exit_prepare(tracee);
    struct address_space *space = stop_and_describe(tracee, request, threads, error);
    g_autoptr(GError) obstacle = NULL;
    bool is_frozen = space && freeze_memory(space, tracee, threads, &plan, &obstacle);
    if (obstacle && request->allows_stop) {
        log_info("%s (%d) stays stopped during the snapshot, as %s", tracee->name, tracee->pid,
                 obstacle->message);
    } else if (obstacle) {
        space->is_running = true;
        g_free(space->doubt);
        space->doubt = g_strdup_printf(
            "the process could not be copied (%s); --allow-stop keeps it stopped instead",
            obstacle->message);
    }
    if (is_frozen || (space && space->is_running)) {
        space->pause = monotonic_ns() - space->stopped_since;
        space->stopped_since = 0;
    }
    g_clear_error(&plan.obstacle);
    return space;
}

struct address_space *capture_live(struct tracee *tracee, const struct capture_request *request,
                                   GArray *threads, bool *stays_stopped, GError **error)
{
    struct page_states *states = page_states_read(tracee->anchor);
    struct address_space *space = request->method == CAPTURE_COPY
                                      ? capture_frozen(tracee, request, threads, error)
                                      : stop_and_describe(tracee, request, threads, error);
    if (request->restarts)
        end_holds(request->restarts, threads);
    *stays_stopped = space && space->stopped_since;
    if (space)
        space->page_states = states;
    else if (states)
        page_states_free(states);
    return space;
}
