#include "collect/supervisor/proc_poller.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include "base/units.h"
#include "collect/snapshots/snapshotter.h"
#include "collect/supervisor/pid_table.h"

#define CHILD_SCAN_PERIOD NS_PER_SECOND
/* A notice comes before the child or the exec does, which is expected for this long. */
#define NOTICE_LIFE (300 * NS_PER_MS)
#define EXEC_TIMEOUT (100 * NS_PER_MS)
#define EXEC_POLL_US 500

struct proc_poller {
    struct tracer *tracer;
    const struct engine_context *context;
    GHashTable *start_times; /* by pid, of each process met: pids are used again */
    uint64_t next_child_scan, spawned_at, exec_called_at;
};

struct proc_poller *proc_poller_new(struct tracer *tracer, const struct engine_context *context)
{
    struct proc_poller *poller = g_new(struct proc_poller, 1);
    *poller = (struct proc_poller){tracer, context, g_hash_table_new(NULL, NULL), 0, 0, 0};
    return poller;
}

void proc_poller_free(struct proc_poller *poller)
{
    g_hash_table_unref(poller->start_times);
    g_free(poller);
}

/* Remembers a live process; returns whether it was met before. */
static bool meet(struct proc_poller *poller, pid_t pid)
{
    struct process_stat stat = {0};
    procfs_stat(pid, &stat);
    void *start_time = GSIZE_TO_POINTER(stat.start_time + 1);
    bool known = g_hash_table_lookup(poller->start_times, GINT_TO_POINTER(pid)) == start_time;
    pid_table_insert(poller->start_times, pid, start_time);
    return known;
}

static void note_late_child(struct proc_poller *poller)
{
    notes_add(poller->context->notes, NOTE_GAP, 0,
              "A child process was started after the attach. This engine cannot hold one, so its "
              "first events are missing, and all of them if it was short-lived.");
}

/* The kernel gives a new address space its arguments last, when the program is mapped. */
static bool is_inside_exec(pid_t tid)
{
    size_t length = 0;
    g_autofree char *arguments = procfs_read(tid, "cmdline", &length);
    return !length && procfs_status_field(tid, "VmSize", 10);
}

static void add_late(struct proc_poller *poller, const struct tracee_birth *birth)
{
    uint64_t deadline = monotonic_ns() + EXEC_TIMEOUT;
    while (is_inside_exec(birth->anchor) && monotonic_ns() < deadline)
        g_usleep(EXEC_POLL_US);
    struct tracee *tracee = tracer_add_descendant(poller->tracer, birth);
    if (!tracee) {
        if (!procfs_status_field(birth->anchor, "VmSize", 10))
            g_hash_table_remove(poller->start_times, GINT_TO_POINTER(birth->pid));
        return;
    }
    /* It may have been loading libraries all the while. */
    tracer_rescan(poller->tracer, tracee, true);
    /* That it ends before its libc is seen does not show that it has no allocator. */
    tracee->has_allocator |= tracee_has_loader(tracee) || !tracee_exists(tracee);
}

static void add_children(struct proc_poller *poller, enum image_origin origin)
{
    /* The list grows meanwhile, which reaches the grandchildren. */
    const GPtrArray *tracees = tracer_tracees(poller->tracer);
    for (guint i = 0; poller->context->options->inherit && i < tracees->len; i++) {
        const struct tracee *parent = tracees->pdata[i];
        g_autoptr(GArray) children = procfs_children(parent->pid);
        for (guint j = 0; j < children->len; j++) {
            pid_t pid = g_array_index(children, pid_t, j), anchor = procfs_live_thread(pid);
            bool shares_memory = syscall(SYS_kcmp, anchor, parent->anchor, KCMP_VM, 0, 0) == 0;
            if (!anchor || pid == getpid() || shares_memory || meet(poller, pid))
                continue;
            if (origin == IMAGE_FORKED)
                note_late_child(poller);
            add_late(poller, &(struct tracee_birth){pid, anchor, origin, parent->id, NULL, false});
        }
    }
    poller->next_child_scan = monotonic_ns() + CHILD_SCAN_PERIOD;
}

bool proc_poller_attach(struct proc_poller *poller, pid_t pid, GError **error)
{
    meet(poller, pid);
    struct tracee_birth birth = {pid, procfs_live_thread(pid), IMAGE_ATTACHED, 0, NULL, false};
    struct tracee *tracee = tracer_add_tracee(poller->tracer, &birth, error);
    if (!tracee)
        return false;
    tracer_rescan(poller->tracer, tracee, true);
    add_children(poller, IMAGE_ATTACHED);
    return true;
}

static void follow_end(struct proc_poller *poller, struct tracee *tracee, unsigned notices)
{
    struct tracee_birth birth = {
        tracee->pid, procfs_live_thread(tracee->pid), IMAGE_EXECUTED, tracee->id, NULL, false};
    /* One that is exiting has a live thread for a moment, but no memory. */
    g_autoptr(GArray) regions = birth.anchor ? procfs_regions(birth.anchor) : NULL;
    bool lives_on = regions && meet(poller, tracee->pid);
    if (lives_on || monotonic_ns() - poller->exec_called_at < NOTICE_LIFE)
        notes_add(poller->context->notes, NOTE_GAP, tracee->id,
                  "%s called exec after the attach. This engine cannot hold it there, so the new "
                  "program's first events are missing.",
                  tracee->name);
    if (notices & 1U << ACTION_LOADER)
        notes_add(poller->context->notes, NOTE_GAP, tracee->id,
                  "%s ended just after it loaded a library, whose own allocator is not traced if "
                  "it has one.",
                  tracee->name);
    if (!lives_on)
        g_hash_table_remove(poller->start_times, GINT_TO_POINTER(tracee->pid));
    tracer_end_tracee(poller->tracer, tracee, lives_on ? IMAGE_REPLACED : IMAGE_GONE, 0);
    if (lives_on)
        add_late(poller, &birth);
}

static void follow_anchor(struct proc_poller *poller, struct tracee *tracee)
{
    struct process_stat stat;
    if (procfs_stat(tracee->anchor, &stat) && stat.state != 'Z')
        return;
    pid_t anchor = procfs_live_thread(tracee->pid);
    if (!anchor)
        return;
    tracer_move_anchor(poller->tracer, tracee, anchor);
    tracer_rescan(poller->tracer, tracee, false);
    if (tracee_exists(tracee))
        notes_add(poller->context->notes, NOTE_GAP, tracee->id,
                  "The thread of %s that the probes were bound to has exited, and events may be "
                  "missing from before they were bound to another.",
                  tracee->name);
}

void proc_poller_poll(struct proc_poller *poller, unsigned notices)
{
    struct recording *recording = poller->context->recording;
    const GPtrArray *tracees = tracer_tracees(poller->tracer);
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    for (guint i = 0; i < tracees->len; i++) {
        struct tracee *tracee = tracees->pdata[i];
        follow_anchor(poller, tracee);
        if (notices & 1U << ACTION_LOADER)
            tracer_rescan(poller->tracer, tracee, false);
        if (!tracee_exists(tracee))
            g_ptr_array_add(ended, tracee);
    }
    /* What they did last may still be on its way. */
    if (ended->len) {
        recording_catch_up(recording);
        notices |= recording_take_notices(recording);
    }
    if (notices & 1U << ACTION_EXECUTE)
        poller->exec_called_at = monotonic_ns();
    for (guint i = 0; i < ended->len; i++)
        follow_end(poller, ended->pdata[i], notices);
    for (guint i = 0; ended->len && (notices & 1U << ACTION_LOADER) && i < tracees->len; i++)
        tracer_rescan(poller->tracer, tracees->pdata[i], false);

    uint64_t now = monotonic_ns();
    if ((notices & 1U << ACTION_SPAWN) && poller->context->options->inherit) {
        note_late_child(poller);
        poller->spawned_at = now;
    }
    if (now >= poller->next_child_scan || now - poller->spawned_at < NOTICE_LIFE)
        add_children(poller, IMAGE_FORKED);
}

void proc_poller_leave(struct proc_poller *poller)
{
    const struct engine_context *context = poller->context;
    const GPtrArray *tracees = tracer_tracees(poller->tracer);
    bool takes_snapshots = context->snapshotter && context->options->takes_snapshots;
    for (guint i = 0; takes_snapshots && i < tracees->len; i++)
        snapshotter_take(context->snapshotter, tracees->pdata[i],
                         &(struct snapshot_order){.trigger = SNAPSHOT_AT_DETACH});
    tracer_leave_all(poller->tracer);
}
