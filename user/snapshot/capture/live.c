#include "snapshot/capture/live.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "abi/recorder_memory.h"
#include "base/numbers.h"
#include "process/code_areas.h"
#include "process/hold.h"
#include "snapshot/model/devices.h"
#include "thread/thread.h"

struct live_source {
    pid_t tid; /* through which the memory is read */
    int memory_fd;
    GArray *devices; /* struct address_span */
};

static size_t read_live(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    const struct live_source *source = space->source;
    FOR_EACH_IN (const struct address_span, device, source->devices)
        if (address < device->end)
            size = MIN(size, excess(device->start, address));
    /* This copies once where the file copies twice, but needs rights that may since have gone. */
    ssize_t got = process_vm_readv(source->tid, &(struct iovec){bytes, size}, 1,
                                   &(struct iovec){(void *)address, size}, 1, 0);
    if (got <= 0)
        got = pread(source->memory_fd, bytes, size, (off_t)address);
    return MAX(got, 0);
}

static void close_live(struct address_space *space)
{
    struct live_source *source = space->source;
    close_fd(&source->memory_fd);
    g_array_unref(source->devices);
    g_free(source);
}

static const struct address_space_class LIVE_CLASS = {read_live, close_live};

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

struct address_space *capture_live(struct tracee *tracee, const struct capture_request *request,
                                   GArray *threads, bool *stays_stopped, GError **error)
{
    uint64_t start = monotonic_ns();
    *stays_stopped = false;
    if (request->method != CAPTURE_RUNNING && !hold_process(tracee->pid, threads, error))
        return NULL;

    struct live_source *source = g_new(struct live_source, 1);
    *source = (struct live_source){
        .tid = tracee->anchor,
        .memory_fd = fcntl(tracee->memory_fd, F_DUPFD_CLOEXEC, 0),
        .devices = g_array_new(FALSE, FALSE, sizeof(struct address_span)),
    };
    OWNED(address_space) *space = address_space_new(&LIVE_CLASS, source);
    space->pid = tracee->pid;
    space->is_running = request->method == CAPTURE_RUNNING;
    space->regions = tracee_regions(tracee);
    struct process_stat stat;
    if (!space->regions || !procfs_stat(tracee->anchor, &stat) || !tracee_exists(tracee)) {
        error_set(error, ESRCH, "process %d has ended, or executed another program", tracee->pid);
        return NULL;
    }
    space->start_brk = stat.start_brk;
    space->start_stack = stat.start_stack;
    space->code = g_array_copy(tracee->code);
    space->program = find_program(tracee);
    FOR_EACH_IN (const struct region, region, space->regions)
        if (region_is_device(region))
            add_span(source->devices, region->start, region->end);
    if (request->own_spans)
        g_array_append_vals(space->own_spans, request->own_spans->data, request->own_spans->len);
    find_own_spans(space, tracee);
    scan_pages(space, tracee);
    if (space->is_running)
        return g_steal_pointer(&space);

    read_threads(space, threads, request->exiting_thread);
    *stays_stopped = true;
    space->pause = monotonic_ns() - start;
    return g_steal_pointer(&space);
}
