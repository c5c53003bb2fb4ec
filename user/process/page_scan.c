#include "process/page_scan.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/cleanup.h"
#include "process/pagemap.h"
#include "process/procfs.h"

uint64_t thread_cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

bool page_scan_is_quick(void)
{
    static int answer = -1;
    if (answer < 0) {
        OWNED_FD fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
        answer =
            ioctl(fd, SCAN_IOCTL, &(struct scan_request){.size = sizeof(struct scan_request)}) == 0;
    }
    return answer;
}

struct page_scan *page_scan_new(GArray *regions, uint64_t rss)
{
    struct page_scan *scan = g_rc_box_new(struct page_scan);
    *scan = (struct page_scan){
        .start_time = monotonic_ns(),
        .resident = g_array_new(FALSE, FALSE, sizeof(struct page_run)),
        .skipped = g_array_new(FALSE, FALSE, sizeof(struct page_run)),
        .regions = regions,
        .max_region_size = MAX_EMPTY_REGION + 4 * rss,
    };
    return scan;
}

static void clear_scan(void *pointer)
{
    struct page_scan *scan = pointer;
    g_array_unref(scan->resident);
    g_array_unref(scan->skipped);
    g_clear_pointer(&scan->regions, g_array_unref);
}

struct page_scan *page_scan_ref(struct page_scan *scan)
{
    return g_rc_box_acquire(scan);
}

void page_scan_unref(struct page_scan *scan)
{
    g_rc_box_release_full(scan, clear_scan);
}

static void add_run(GArray *runs, uint64_t start, uint64_t end)
{
    struct page_run *last = runs->len ? &g_array_index(runs, struct page_run, runs->len - 1) : NULL;
    if (last && last->end >= start) {
        last->end = MAX(last->end, end);
        return;
    }
    struct page_run run = {start, end, last ? last->bytes_before + last->end - last->start : 0};
    g_array_append_val(runs, run);
}

void page_scan_add(struct page_scan *scan, uint64_t start, uint64_t end)
{
    add_run(scan->resident, start, end);
}

static bool scan_some(struct page_scan *scan, int fd)
{
    struct scan_run runs[RUNS_PER_SCAN];
    struct scan_request request = {
        .size = sizeof request,
        .start = scan->position,
        .end = LAST_ADDRESS,
        .runs = (uintptr_t)runs,
        .run_count = RUNS_PER_SCAN,
        .max_pages = PAGES_PER_SCAN,
        /* A page that was only read is the shared zero page, and takes no memory. */
        .inverted = CATEGORY_ZERO_PAGE,
        .all_of = CATEGORY_ZERO_PAGE,
        .any_of = CATEGORY_PRESENT | CATEGORY_SWAPPED,
    };
    int count = ioctl(fd, SCAN_IOCTL, &request);
    if (count < 0 || request.walk_end <= scan->position)
        return false;
    for (int i = 0; i < count; i++)
        add_run(scan->resident, runs[i].start, runs[i].end);
    scan->position = request.walk_end;
    return true;
}

/* Passes over the regions that are not read: files, and what was only reserved. */
static const struct region *next_region(struct page_scan *scan)
{
    for (; scan->next_region < scan->regions->len; scan->next_region++) {
        const struct region *region =
            &g_array_index(scan->regions, struct region, scan->next_region);
        if (region->end <= scan->position || region->end > LAST_ADDRESS || !region->accessible ||
            (region->inode && !region->shared))
            continue;
        if (region->end - region->start <= scan->max_region_size)
            return region;
        add_run(scan->skipped, region->start, region->end);
    }
    return NULL;
}

static bool read_some(struct page_scan *scan, int fd)
{
    const struct region *region = next_region(scan);
    if (!region) {
        scan->position = LAST_ADDRESS;
        return true;
    }
    uint64_t entries[PAGES_PER_READ], page = MAX(scan->position, region->start) / PAGE_BYTES;
    size_t count = MIN(region->end / PAGE_BYTES - page, PAGES_PER_READ);
    if (pread(fd, entries, count * sizeof *entries, (off_t)(page * sizeof *entries)) !=
        (ssize_t)(count * sizeof *entries))
        return false;
    for (size_t i = 0; i < count; i++, page++)
        if (entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED))
            add_run(scan->resident, page * PAGE_BYTES, (page + 1) * PAGE_BYTES);
    scan->position = page * PAGE_BYTES;
    return true;
}

bool page_scan_continue(struct page_scan *scan, int pagemap_fd, uint64_t cpu_time)
{
    uint64_t deadline = thread_cpu_time() + cpu_time;
    while ((scan->regions ? read_some : scan_some)(scan, pagemap_fd) &&
           scan->position < LAST_ADDRESS)
        if (thread_cpu_time() >= deadline)
            return true;
    return false;
}

static uint64_t bytes_below(const GArray *runs, uint64_t address)
{
    guint low = 0, high = runs->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(runs, struct page_run, middle).start < address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    const struct page_run *run = &g_array_index(runs, struct page_run, low - 1);
    return run->bytes_before + MIN(run->end, address) - run->start;
}

bool page_scan_count(const struct page_scan *scan, uint64_t start, uint64_t end, uint64_t *bytes)
{
    *bytes = bytes_below(scan->resident, end) - bytes_below(scan->resident, start);
    return end <= scan->position &&
           bytes_below(scan->skipped, end) == bytes_below(scan->skipped, start);
}
