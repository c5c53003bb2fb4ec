#include "collect/supervisor/proc_poller.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include "base/units.h"

#define CHILD_SCAN_PERIOD NS_PER_SECOND
/* A notice comes before the child or the exec does, which is expected for this long. */
#define NOTICE_LIFE (300 * NS_PER_MS)
#define LONGEST_EXEC (100 * NS_PER_MS)
#define EXEC_POLL_US 500

struct observer {
    struct tracer *tracer;
    const struct engine_context *context;
    GHashTable *start_times; /* by pid, of each process met: pids are used again */
    uint64_t next_child_scan, spawned_at, exec_called_at;
};

struct observer *observer_new(struct tracer *tracer, const struct engine_context *context)
{
    struct observer *observer = g_new(struct observer, 1);
    *observer = (struct observer){tracer, context, g_hash_table_new(NULL, NULL), 0, 0, 0};
    return observer;
}

void observer_free(struct observer *observer)
{
    g_hash_table_unref(observer->start_times);
    g_free(observer);
}

/* Remembers a live process; returns whether it was met before. */
static bool meet(struct observer *observer, pid_t pid)
{
    struct process_stat stat = {0};
    procfs_stat(pid, &stat);
    void *key = GINT_TO_POINTER(pid), *start_time = GSIZE_TO_POINTER(stat.start_time + 1);
    bool known = g_hash_table_lookup(observer->start_times, key) == start_time;
    g_hash_table_insert(observer->start_times, key, start_time);
    return known;
}

static void note_late_child(struct observer *observer)
{
    notes_add(observer->context->notes, NOTE_GAP, 0,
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

static void add_late(struct observer *observer, const struct image_birth *birth)
{
    uint64_t deadline = monotonic_ns() + LONGEST_EXEC;
    while (is_inside_exec(birth->anchor) && monotonic_ns() < deadline)
        g_usleep(EXEC_POLL_US);
    struct image *image = tracer_add_descendant(observer->tracer, birth);
    if (!image) {
        if (!procfs_status_field(birth->anchor, "VmSize", 10))
            g_hash_table_remove(observer->start_times, GINT_TO_POINTER(birth->pid));
        return;
    }
    /* It may have been loading libraries all the while. */
    tracer_rescan(observer->tracer, image, true);
    /* That it ends before its libc is seen does not show that it has no allocator. */
    image->has_allocator |= image_has_loader(image) || !image_exists(image);
}

static void add_children(struct observer *observer, enum image_origin origin)
{
    /* The list grows meanwhile, which reaches the grandchildren. */
    const GPtrArray *images = tracer_images(observer->tracer);
    for (guint i = 0; observer->context->options->inherit && i < images->len; i++) {
        const struct image *parent = images->pdata[i];
        g_autoptr(GArray) children = procfs_children(parent->pid);
        for (guint j = 0; j < children->len; j++) {
            pid_t pid = g_array_index(children, pid_t, j), anchor = procfs_live_thread(pid);
            bool shares_memory = syscall(SYS_kcmp, anchor, parent->anchor, KCMP_VM, 0, 0) == 0;
            if (!anchor || pid == getpid() || shares_memory || meet(observer, pid))
                continue;
            if (origin == IMAGE_FORKED)
                note_late_child(observer);
            add_late(observer, &(struct image_birth){pid, anchor, origin, parent->id, NULL});
        }
    }
    observer->next_child_scan = monotonic_ns() + CHILD_SCAN_PERIOD;
}

bool observer_attach(struct observer *observer, pid_t pid, GError **error)
{
    meet(observer, pid);
    struct image_birth birth = {pid, procfs_live_thread(pid), IMAGE_ATTACHED, 0, NULL};
    struct image *image = tracer_add_image(observer->tracer, &birth, error);
    if (!image)
        return false;
    tracer_rescan(observer->tracer, image, true);
    add_children(observer, IMAGE_ATTACHED);
    return true;
}

static void follow_end(struct observer *observer, struct image *image, unsigned notices)
{
    struct image_birth birth = {image->pid, procfs_live_thread(image->pid), IMAGE_EXECUTED,
                                image->id, NULL};
    /* One that is exiting has a live thread for a moment, but no memory. */
    g_autoptr(GArray) regions = birth.anchor ? procfs_regions(birth.anchor) : NULL;
    bool lives_on = regions && meet(observer, image->pid);
    if (lives_on || monotonic_ns() - observer->exec_called_at < NOTICE_LIFE)
        notes_add(observer->context->notes, NOTE_GAP, image->id,
                  "%s called exec after the attach. This engine cannot hold it there, so the new "
                  "program's first events are missing.",
                  image->name);
    if (notices & 1U << ACTION_LOADER)
        notes_add(observer->context->notes, NOTE_GAP, image->id,
                  "%s ended just after it loaded a library, whose own allocator is not traced if "
                  "it has one.",
                  image->name);
    if (!lives_on)
        g_hash_table_remove(observer->start_times, GINT_TO_POINTER(image->pid));
    tracer_end_image(observer->tracer, image, lives_on ? IMAGE_REPLACED : IMAGE_GONE, 0);
    if (lives_on)
        add_late(observer, &birth);
}

static void follow_anchor(struct observer *observer, struct image *image)
{
    struct process_stat stat;
    if (procfs_stat(image->anchor, &stat) && stat.state != 'Z')
        return;
    pid_t anchor = procfs_live_thread(image->pid);
    if (!anchor)
        return;
    tracer_move_anchor(observer->tracer, image, anchor);
    tracer_rescan(observer->tracer, image, false);
    if (image_exists(image))
        notes_add(observer->context->notes, NOTE_GAP, image->id,
                  "The thread of %s that the probes were bound to has exited, and events may be "
                  "missing from before they were bound to another.",
                  image->name);
}

void observer_poll(struct observer *observer, unsigned notices)
{
    struct recording *recording = observer->context->recording;
    const GPtrArray *images = tracer_images(observer->tracer);
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    for (guint i = 0; i < images->len; i++) {
        struct image *image = images->pdata[i];
        follow_anchor(observer, image);
        if (notices & 1U << ACTION_LOADER)
            tracer_rescan(observer->tracer, image, false);
        if (!image_exists(image))
            g_ptr_array_add(ended, image);
    }
    /* What they did last may still be on its way. */
    if (ended->len) {
        recording_catch_up(recording);
        notices |= recording_take_notices(recording);
    }
    if (notices & 1U << ACTION_EXECUTE)
        observer->exec_called_at = monotonic_ns();
    for (guint i = 0; i < ended->len; i++)
        follow_end(observer, ended->pdata[i], notices);
    for (guint i = 0; ended->len && (notices & 1U << ACTION_LOADER) && i < images->len; i++)
        tracer_rescan(observer->tracer, images->pdata[i], false);

    uint64_t now = monotonic_ns();
    if ((notices & 1U << ACTION_SPAWN) && observer->context->options->inherit) {
        note_late_child(observer);
        observer->spawned_at = now;
    }
    if (now >= observer->next_child_scan || now - observer->spawned_at < NOTICE_LIFE)
        add_children(observer, IMAGE_FORKED);
}
