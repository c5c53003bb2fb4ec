#include "collect/uprobe/links.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/log.h"

#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"
#define AT_RETURN 1
#define CLOSING_THREADS 32
#define CLOSER_POLL_US 2000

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

bool perf_links_create(int program, pid_t tid, const struct probe_group *group, GArray *fds,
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

static void close_link(void *fd_plus_one, G_GNUC_UNUSED void *context)
{
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

GThreadPool *link_closer_new(void)
{
    return g_thread_pool_new(close_link, NULL, CLOSING_THREADS, FALSE, NULL);
}

void link_closer_take(GThreadPool *closer, GArray *fds)
{
    for (guint i = 0; i < fds->len; i++)
        g_thread_pool_push(closer, GINT_TO_POINTER(g_array_index(fds, int, i) + 1), NULL);
    g_array_set_size(fds, 0);
}

void link_closer_free(GThreadPool *closer)
{
    for (guint left; (left = g_thread_pool_unprocessed(closer)); g_usleep(CLOSER_POLL_US))
        log_progress("removing probes, %u to go", left);
    g_thread_pool_free(closer, FALSE, TRUE);
    log_progress_end();
}
