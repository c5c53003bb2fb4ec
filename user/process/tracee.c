#include "process/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "base/units.h"
#include "process/rights.h"
#include "process/trapped_pages.h"

/* Scans of pages get 1 part in this many of a processor. */
#define SCAN_SHARE 80
#define SCAN_SLICE NS_PER_MS
/* The process may be waiting to exit. */
#define LAST_SCAN_TIMEOUT (50 * NS_PER_MS)

static bool check_architecture(pid_t anchor, const char *name, GError **error)
{
    OWNED_FD program = procfs_open(anchor, "exe", O_RDONLY);
    Elf32_Ehdr header; /* the two classes agree as far as this reads */
    if (pread(program, &header, sizeof header, 0) != sizeof header ||
        (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == ELF_MACHINE))
        return true;
    error_set(error, ENOEXEC,
              "%s is a 32-bit program, and memtrace traces " ARCH_NAME
              " programs only; build it for "
              "64 bits",
              name);
    return false;
}

struct tracee *tracee_open(pid_t pid, pid_t anchor, GError **error)
{
    g_autofree char *name = procfs_read(pid, "comm", NULL);
    OWNED_FD memory_fd = procfs_open(anchor, "mem", O_RDWR);
    if (!name || memory_fd < 0) {
        rights_explain(pid, errno, error);
        return NULL;
    }
    if (!check_architecture(anchor, g_strchomp(name), error))
        return NULL;

    struct tracee *tracee = g_new(struct tracee, 1);
    *tracee = (struct tracee){
        .pid = pid,
        .anchor = anchor,
        .name = g_steal_pointer(&name),
        .memory_fd = g_steal_fd(&memory_fd),
        .maps_fd = -1,
        .pagemap_fd = -1,
        .gauge.rollup_fd = -1,
        .new_code = {.status_fd = -1, .maps_fd = -1},
        .code = g_array_new(FALSE, FALSE, sizeof(struct code_range)),
    };
    return tracee;
}

void tracee_free(struct tracee *tracee)
{
    close_fd(&tracee->memory_fd);
    close_fd(&tracee->maps_fd);
    close_fd(&tracee->pagemap_fd);
    g_clear_pointer(&tracee->page_scan, page_scan_unref);
    memory_gauge_clear(&tracee->gauge);
    g_array_unref(tracee->code);
    g_clear_pointer(&tracee->own_areas, g_array_unref);
    new_code_clear(&tracee->new_code);
    g_free(tracee->name);
    g_free(tracee);
}

void tracee_keep_access(struct tracee *tracee)
{
    if (tracee->maps_fd >= 0)
        return;
    tracee->maps_fd = procfs_open(tracee->anchor, "maps", O_RDONLY);
    tracee->pagemap_fd = procfs_open(tracee->anchor, "pagemap", O_RDONLY);
    tracee->gauge.rollup_fd = procfs_open(tracee->anchor, "smaps_rollup", O_RDONLY);
}

GArray *tracee_regions(const struct tracee *tracee)
{
    GArray *regions = procfs_regions(tracee->anchor);
    g_autofree char *text = regions ? NULL : procfs_read_again(tracee->maps_fd);
    return trapped_pages_hide(tracee, regions ? regions : procfs_parse_regions(text));
}

static struct page_scan *begin_page_scan(const struct tracee *tracee)
{
    GArray *regions = page_scan_is_quick() ? NULL : tracee_regions(tracee);
    return regions || page_scan_is_quick() ? page_scan_new(regions, tracee->gauge.last.rss) : NULL;
}

static void measure_variables(struct tracee *tracee, const struct page_scan *scan)
{
    uint64_t sum = 0, counted_to = 0;
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        uint64_t start = 0, end = 0, bytes;
        if (range->module)
            elf_file_data_extent(range->module->file, &start, &end);
        /* A module can have several ranges of code. */
        if (start == end || range->bias + end == counted_to)
            continue;
        counted_to = range->bias + end;
        if (!page_scan_count(scan, range->bias + start, counted_to, &bytes))
            return;
        sum += bytes;
    }
    tracee->gauge.variable_bytes = sum;
}

struct page_scan *tracee_scan_pages(struct tracee *tracee, unsigned sharers, bool is_last)
{
    if (!is_last && monotonic_ns() < tracee->next_page_scan)
        return NULL;
    uint64_t start = thread_cpu_time();
    if (is_last)
        g_clear_pointer(&tracee->page_scan, page_scan_unref);
    if (!tracee->page_scan)
        tracee->page_scan = begin_page_scan(tracee);
    OWNED_FD fd = tracee->pagemap_fd < 0 ? procfs_open(tracee->anchor, "pagemap", O_RDONLY) : -1;
    bool goes_on =
        tracee->page_scan && page_scan_continue(tracee->page_scan, MAX(fd, tracee->pagemap_fd),
                                                is_last ? LAST_SCAN_TIMEOUT : SCAN_SLICE);
    tracee->next_page_scan = monotonic_ns() + (thread_cpu_time() - start) * SCAN_SHARE * sharers;
    /* The pages of a process that has just died, or executed another program, all seem absent. */
    if (!tracee_exists(tracee))
        g_clear_pointer(&tracee->page_scan, page_scan_unref);
    if (!tracee->page_scan || (goes_on && !is_last))
        return NULL;
    measure_variables(tracee, tracee->page_scan);
    return g_steal_pointer(&tracee->page_scan);
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    return pread(tracee->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool tracee_write(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(tracee->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool tracee_has_loader(const struct tracee *tracee)
{
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct module *module = g_array_index(tracee->code, struct code_range, i).module;
        if (module && elf_file_has_interpreter(module->file))
            return true;
    }
    return false;
}

bool tracee_exists(const struct tracee *tracee)
{
    /* The descriptor is tied to the address space: it fails at address 0, or ends, once dead. */
    char byte;
    return pread(tracee->memory_fd, &byte, 1, 0) != 0;
}

/*
 * A program may split its code's region with mprotect, so a part of a known range is known. It may
 * also put an anonymous copy in its place, to have it on huge pages.
 */
static const struct code_range *find_known(const GArray *code, const struct region *region,
                                           guint *position)
{
    for (; *position < code->len; ++*position) {
        const struct code_range *range = &g_array_index(code, struct code_range, *position);
        if (range->end <= region->start)
            continue;
        bool is_copy = !region->inode && range->inode;
        bool is_same = range->inode == region->inode &&
                       range->start - range->offset == region->start - region->offset;
        return range->start < region->end && (is_same || is_copy) ? range : NULL;
    }
    return NULL;
}

static struct code_range new_range(const struct tracee *tracee, const struct region *region,
                                   struct module_cache *modules, GPtrArray *problems)
{
    struct code_range range = {.start = region->start,
                               .end = region->end,
                               .offset = region->offset,
                               .inode = region->inode,
                               .is_new = true};
    g_autoptr(GError) error = NULL;
    const struct module *module = module_cache_get(modules, tracee->anchor, region, &error);
    if (module && elf_file_bias(module->file, region->start, region->offset, &range.bias))
        range.module = module;
    else if (error && error->code != ENOEXEC)
        g_ptr_array_add(problems, g_strdup(error->message));
    return range;
}

/* Appends the ranges of `old` that lie above `limit`. Returns how many. */
static guint keep_ranges(GArray *code, const GArray *old, guint old_new_end, uint64_t limit)
{
    guint first = 0;
    while (first < old->len && g_array_index(old, struct code_range, first).start < limit)
        first++;
    guint count = old->len - first;
    if (count)
        g_array_append_vals(code, &g_array_index(old, struct code_range, first), count);
    for (guint i = first; i < old_new_end; i++)
        g_array_index(code, struct code_range, code->len - (old->len - i)).is_new = false;
    return count;
}

bool tracee_update_code(struct tracee *tracee, const GArray *regions, uint64_t limit,
                        struct module_cache *modules, GPtrArray *problems)
{
    g_autoptr(GArray) old = tracee->code;
    tracee->code = g_array_sized_new(FALSE, FALSE, sizeof(struct code_range), old->len + 1);
    const struct code_range *last_known = NULL;
    guint position = 0, lasting = 0;
    tracee->has_new_python = false;
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (!region->executable)
            continue;
        const struct code_range *known = find_known(old, region, &position);
        if (known ? known == last_known : !region->inode && strcmp(region->path, "[vdso]") != 0)
            continue;
        struct code_range range = known ? *known : new_range(tracee, region, modules, problems);
        range.is_new = !known || tracee->has_inherited_code;
        lasting += !range.is_new;
        tracee->has_new_python |= range.is_new && range.module && range.module->python;
        if (range.is_new && range.module && range.module->loader_debug)
            tracee->loader_debug = range.module->loader_debug + range.bias;
        last_known = known;
        g_array_append_val(tracee->code, range);
    }
    guint seen = tracee->code->len;
    lasting += keep_ranges(tracee->code, old, tracee->new_code_end, limit);
    tracee->new_code_end = seen;
    tracee->has_inherited_code = false;
    tracee->has_lost_code = lasting != old->len;
    return tracee->has_lost_code || lasting != tracee->code->len;
}

void tracee_inherit_code(struct tracee *tracee, const struct tracee *parent)
{
    g_array_append_vals(tracee->code, parent->code->data, parent->code->len);
    tracee->has_inherited_code = true;
}

bool tracee_code_is_intact(const struct tracee *tracee, const struct code_range *range,
                           uint64_t address, size_t size)
{
    size_t available;
    const uint8_t *original = elf_file_bytes(range->module->file, address, &available);
    if (!original)
        return false;
    size = MIN(size, available);
    g_autofree uint8_t *present = g_malloc(size);
    if (!tracee_read(tracee, address + range->bias, present, size))
        return false;
    for (size_t i = 0; i + BREAKPOINT_BYTES <= size; i += BREAKPOINT_BYTES)
        if (memcmp(present + i, original + i, BREAKPOINT_BYTES) != 0 && !is_breakpoint(present + i))
            return false;
    return true;
}
