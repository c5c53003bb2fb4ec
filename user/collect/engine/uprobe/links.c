#include "collect/engine/uprobe/links.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/log.h"

#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"
#define AT_RETURN 1
#define CLOSING_THREADS 32
#define PROGRESS_PERIOD_US 100000

int multi_link_create(int program, pid_t pid, const struct probe_group *group)
{
    struct {
        uint32_t program, target, attach_type, flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, probe_flags, pid, unused;
    } request = {
        .program = program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)group->path,
        .offsets = (uintptr_t)group->offsets,
        .cookies = (uintptr_t)group->cookies,
        .count = group->count,
        .probe_flags = group->at_return ? AT_RETURN : 0,
        .pid = pid,
    };
    g_assert(pid != 0); /* that would be every process */
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

static bool perf_links_create(int program, pid_t tid, const struct probe_group *group, GArray *fds,
                              GError **error)
{
    g_autofree char *type = NULL;
    if (!g_file_get_contents(UPROBE_PMU_TYPE, &type, NULL, NULL))
        return failure(error, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS), or no /sys");
    for (uint32_t i = 0; i < group->count; i++) {
        struct perf_event_attr attributes = {
            .type = strtoul(type, NULL, 10),
            .size = sizeof attributes,
            .config = group->at_return ? AT_RETURN : 0,
            .uprobe_path = (uintptr_t)group->path,
            .probe_offset = group->offsets[i],
        };
        OWNED_FD event =
            (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0)
            return failure_errno(error, "cannot open a uprobe%s",
                                 errno == EACCES ? " (this kernel wants CAP_SYS_ADMIN for it)"
                                                 : "");
        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = group->cookies[i]);
        int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
        /* The link keeps the event open. */
        if (link < 0)
            return failure_errno(error, "cannot attach to a uprobe");
        g_array_append_val(fds, link);
    }
    return true;
}

bool links_create(const struct programs *programs, bool multi, pid_t tid,
                  const struct probe_group *group, GArray *fds, GError **error)
{
    int program = group->at_return ? programs->on_return : programs->on_instruction;
    if (!multi)
        return perf_links_create(program, tid, group, fds, error);
    int link = multi_link_create(program, tid, group);
    if (link < 0)
        return failure_errno(error, "cannot attach uprobes");
    g_array_append_val(fds, link);
    return true;
}

/* Not a GThreadPool, which aborts if it cannot start the thread that starts its others. */
struct link_closer {
    GMutex lock;
    GCond idle;
    GArray *fds;
    unsigned workers; /* each ends as soon as it finds nothing to close */
};

static void close_links(void *pointer)
{
    struct link_closer *closer = pointer;
    g_mutex_lock(&closer->lock);
    while (closer->fds->len) {
        int fd = g_array_index(closer->fds, int, closer->fds->len - 1);
        g_array_set_size(closer->fds, closer->fds->len - 1);
        g_mutex_unlock(&closer->lock);
        close(fd);
        g_mutex_lock(&closer->lock);
    }
    if (!--closer->workers)
        g_cond_signal(&closer->idle);
    g_mutex_unlock(&closer->lock);
}

struct link_closer *link_closer_new(void)
{
    /* Counted, as the last worker may still be unlocking when link_closer_free() goes on. */
    struct link_closer *closer = g_atomic_rc_box_new0(struct link_closer);
    g_mutex_init(&closer->lock);
    g_cond_init(&closer->idle);
    closer->fds = g_array_new(FALSE, FALSE, sizeof(int));
    return closer;
}

static void clear_closer(void *pointer)
{
    struct link_closer *closer = pointer;
    g_mutex_clear(&closer->lock);
    g_cond_clear(&closer->idle);
    g_array_unref(closer->fds);
}

static void *run_worker(void *closer)
{
    close_links(closer);
    g_atomic_rc_box_release_full(closer, clear_closer);
    return NULL;
}

static bool start_worker(struct link_closer *closer)
{
    GThread *thread = g_thread_try_new("closer", run_worker, g_atomic_rc_box_acquire(closer), NULL);
    if (!thread) {
        g_atomic_rc_box_release(closer);
        return false;
    }
    g_thread_unref(thread);
    closer->workers++;
    return true;
}

void link_closer_take(struct link_closer *closer, GArray *fds)
{
    g_mutex_lock(&closer->lock);
    g_array_append_vals(closer->fds, fds->data, fds->len);
    for (guint i = 0; i < fds->len && closer->workers < CLOSING_THREADS; i++)
        if (!start_worker(closer))
            break;
    bool is_alone = !closer->workers;
    closer->workers += is_alone;
    g_mutex_unlock(&closer->lock);
    if (is_alone)
        close_links(closer);
    g_array_set_size(fds, 0);
}

void link_closer_free(struct link_closer *closer)
{
    g_mutex_lock(&closer->lock);
    while (closer->workers) {
        log_progress("removing probes, %u to go", closer->fds->len + closer->workers);
        g_cond_wait_until(&closer->idle, &closer->lock,
                          g_get_monotonic_time() + PROGRESS_PERIOD_US);
    }
    g_mutex_unlock(&closer->lock);
    g_atomic_rc_box_release_full(closer, clear_closer);
    log_progress_end();
}
