#include "collect/engine/uprobe/kprobes.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "collect/engine/uprobe/links.h"

#define KPROBE_PMU_TYPE "/sys/bus/event_source/devices/kprobe/type"

/*
 * A driver is known by its name in /proc/devices, as a search of the kernel's symbols is slow.
 * NVIDIA's second module is loaded on first use, which would be too late, so the first asks for it.
 */
static const struct entry_point {
    const char *driver, *symbol;
} ENTRY_POINTS[] = {
    {"drm", "drm_ioctl"},
    {"nvidia-frontend", "nvidia_frontend_unlocked_ioctl"}, /* up to version 535 */
    {"nvidia-frontend", "uvm_unlocked_ioctl_entry"},
    {"nvidia", "nvidia_unlocked_ioctl"},
    {"nvidia", "uvm_unlocked_ioctl_entry"},
    {"kfd", "kfd_ioctl"},
    {"dma_heap", "dma_heap_ioctl"},
    {"hisi_davinci_intf", "drv_ascend_intf_ioctl"},
};

struct kprobes {
    unsigned loaded; /* a mask of ENTRY_POINTS */
    GArray *events;  /* for each of those, its return and then its entry */
    GArray *links;
    int targets_map;
};

static unsigned find_loaded(void)
{
    g_autofree char *devices = NULL;
    unsigned loaded = 0;
    g_file_get_contents("/proc/devices", &devices, NULL, NULL);
    for (size_t i = 0; devices && i < G_N_ELEMENTS(ENTRY_POINTS); i++) {
        g_autofree char *line_end = g_strdup_printf(" %s\n", ENTRY_POINTS[i].driver);
        if (strstr(devices, line_end))
            loaded |= 1U << i;
    }
    return loaded;
}

static bool open_events(const char *symbol, unsigned type, GArray *events, GError **error)
{
    for (int at_return = 1; at_return >= 0; at_return--) {
        struct perf_event_attr attributes = {
            .type = type,
            .size = sizeof attributes,
            .config = at_return,
            .kprobe_func = (uintptr_t)symbol,
        };
        /* The event is one CPU's, but its program runs on all. */
        int event = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
        if (event < 0)
            return errno == ENOENT ? failure(error, "no loaded module has %s", symbol)
                                   : failure_errno(error, "cannot put a kprobe on %s", symbol);
        g_array_append_val(events, event);
    }
    return true;
}

struct kprobes *kprobes_open(GError **error)
{
    g_autofree char *type = NULL;
    if (!g_file_get_contents(KPROBE_PMU_TYPE, &type, NULL, NULL)) {
        error_set(error, 0, "this kernel has no kprobes (CONFIG_KPROBE_EVENTS)");
        return NULL;
    }
    unsigned loaded = find_loaded();
    if (!loaded) {
        error_set(error, 0, "no driver that memtrace decodes is loaded");
        return NULL;
    }
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(events, (GDestroyNotify)close_fd);
    for (size_t i = 0; i < G_N_ELEMENTS(ENTRY_POINTS); i++)
        if ((loaded & 1U << i) &&
            !open_events(ENTRY_POINTS[i].symbol, strtoul(type, NULL, 10), events, error))
            return NULL;

    struct kprobes *kprobes = g_new(struct kprobes, 1);
    *kprobes = (struct kprobes){loaded, g_steal_pointer(&events),
                                g_array_new(FALSE, FALSE, sizeof(int)), -1};
    return kprobes;
}

bool kprobes_attach(struct kprobes *kprobes, const struct programs *programs, GError **error)
{
    kprobes->targets_map = programs->targets_map;
    for (guint i = 0; i < kprobes->events->len; i++) {
        int link = bpf_link_create(i % 2 ? programs->on_ioctl : programs->on_ioctl_return,
                                   g_array_index(kprobes->events, int, i), BPF_PERF_EVENT, NULL);
        if (link < 0)
            return failure_errno(error, "cannot attach to a kprobe");
        g_array_append_val(kprobes->links, link);
    }
    return true;
}

void kprobes_free(struct kprobes *kprobes, struct link_closer *closer)
{
    /* A link keeps its event open, so it is the links that are slow to close. */
    g_array_unref(kprobes->events);
    link_closer_take(closer, kprobes->links);
    g_array_unref(kprobes->links);
    g_free(kprobes);
}

char *kprobes_names(const struct kprobes *kprobes)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ENTRY_POINTS); i++)
        if (kprobes->loaded & 1U << i)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", ENTRY_POINTS[i].symbol);
    return g_string_free(names, FALSE);
}

char *kprobes_examine(void)
{
    g_autoptr(GError) error = NULL;
    struct kprobes *kprobes = kprobes_open(&error);
    if (!kprobes)
        return g_strdup_printf("ioctls: seen in libc, as %s", error->message);
    g_autofree char *names = kprobes_names(kprobes);
    struct programs programs = {0};
    bool works = programs_load(&programs, PROGRAMS_KPROBES, NULL, &error) &&
                 kprobes_attach(kprobes, &programs, &error);
    struct link_closer *closer = link_closer_new();
    kprobes_free(kprobes, closer);
    link_closer_free(closer);
    programs_close(&programs);
    return works ? g_strdup_printf("ioctls: seen by kprobes on %s", names)
                 : g_strdup_printf("ioctls: give --no-kprobes, as %s", error->message);
}

uint32_t kprobes_replaced_row(const struct probe_table *table)
{
    const GPtrArray *probes = g_hash_table_lookup(table->by_symbol, "ioctl");
    for (guint i = 0; probes && i < probes->len; i++) {
        const struct probe *probe = probes->pdata[i];
        if (probe->row.action == ACTION_SELECT)
            return probe - table->probes;
    }
    return 0;
}

bool kprobes_follow(const struct kprobes *kprobes, const struct tracee *tracee, unsigned slot,
                    const struct probe_table *table, GError **error)
{
    struct kprobe_target target = {.slot = slot, .image = tracee->id};
    uint32_t ioctl_row = kprobes_replaced_row(table);
    unsigned count = 0;
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        for (guint j = 0; range->module && j < range->module->sites->len; j++) {
            const struct probe_site *site =
                &g_array_index(range->module->sites, struct probe_site, j);
            if ((site->row == ioctl_row || table->probes[site->row].row.action == ACTION_SYSCALL) &&
                code_range_holds(range, site->address) && count < MAX_WRAPPERS)
                target.wrappers[count++] =
                    (struct wrapper){site->address + range->bias, site->size};
        }
    }
    OWNED_FD process = (int)syscall(SYS_pidfd_open, tracee->pid, 0);
    if (process < 0 || bpf_map_update_elem(kprobes->targets_map, &process, &target, BPF_ANY))
        return failure_errno(error, "cannot point the kprobes at it");
    return true;
}

void kprobes_note_gaps(const struct kprobes *kprobes, const struct tracee *tracee,
                       const struct process_slot *process, struct notes *notes)
{
    /* In a process that runs on, an open call may yet return. */
    uint32_t missed = process->missed_returns + (tracee_exists(tracee) ? 0 : process->open_ioctls);
    if (missed)
        notes_add(notes, NOTE_GAP, tracee->id,
                  "The results of %u ioctls of %s are missing, as too many threads were in the "
                  "driver at once for a kretprobe; use --no-kprobes.",
                  missed, tracee->name);
    unsigned late = find_loaded() & ~kprobes->loaded;
    for (size_t i = 0; i < G_N_ELEMENTS(ENTRY_POINTS); i++)
        if (late & 1U << i)
            notes_add(notes, NOTE_GAP, 0,
                      "The driver %s was loaded after recording began, so its memory is not "
                      "traced; record again.",
                      ENTRY_POINTS[i].driver);
}
