#include "process/page_states.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "process/page_scan.h"
#include "process/pagemap.h"
#include "process/procfs.h"

static void add_run(GArray *runs, struct state_run run)
{
    struct state_run *last =
        runs->len ? &g_array_index(runs, struct state_run, runs->len - 1) : NULL;
    /* The kernel can repeat the end of one scan in the next. */
    run.start = MAX(run.start, last ? last->end : 0);
    if (run.start >= run.end)
        return;
    if (last && last->end == run.start && last->state == run.state)
        last->end = run.end;
    else
        g_array_append_val(runs, run);
}

static enum page_state state_of_categories(uint64_t categories)
{
    if (categories & CATEGORY_SWAPPED)
        return PAGE_SWAPPED;
    if (categories & CATEGORY_FILE)
        return PAGE_OF_FILE;
    return categories & CATEGORY_HUGE ? PAGE_HUGE : PAGE_ANONYMOUS;
}

static bool scan_pages(struct page_states *states, int fd)
{
    struct scan_run runs[RUNS_PER_SCAN];
    struct scan_request request = {
        .size = sizeof request,
        .end = LAST_ADDRESS,
        .runs = (uintptr_t)runs,
        .run_count = RUNS_PER_SCAN,
        .max_pages = PAGES_PER_SCAN,
        .inverted = CATEGORY_ZERO_PAGE,
        .all_of = CATEGORY_ZERO_PAGE,
        .any_of = CATEGORY_PRESENT | CATEGORY_SWAPPED,
        .returned = CATEGORY_FILE | CATEGORY_SWAPPED | CATEGORY_HUGE,
    };
    for (; request.start < LAST_ADDRESS; request.start = request.walk_end) {
        int count = ioctl(fd, SCAN_IOCTL, &request);
        if (count < 0 || request.walk_end <= request.start)
            return false;
        for (int i = 0; i < count; i++)
            add_run(states->runs, (struct state_run){runs[i].start, runs[i].end,
                                                     state_of_categories(runs[i].categories)});
    }
    return true;
}

static uint64_t bytes_of(const char *text, const char *key)
{
    return procfs_field(text, key, 10) * KIB;
}

/* What an entry does not say comes from `smaps`, which begins with the region's figures. */
static bool read_region(struct page_states *states, int fd, uint64_t page, uint64_t end_page,
                        const char *smaps)
{
    uint64_t entries[PAGES_PER_READ], huge_pages = bytes_of(smaps, "AnonHugePages") / PAGE_BYTES;
    /* Where the region shares nothing, a page that is not exclusive is the zero page. */
    bool shares = bytes_of(smaps, "Shared_Clean") || bytes_of(smaps, "Shared_Dirty");
    while (page < end_page) {
        size_t count = MIN(end_page - page, PAGES_PER_READ);
        if (pread(fd, entries, count * sizeof *entries, (off_t)(page * sizeof *entries)) !=
            (ssize_t)(count * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++, page++) {
            struct state_run run = {page * PAGE_BYTES, (page + 1) * PAGE_BYTES, PAGE_ANONYMOUS};
            if (entries[i] & ENTRY_SWAPPED)
                run.state = PAGE_SWAPPED;
            else if (!(entries[i] & ENTRY_PRESENT) || !(shares || entries[i] & ENTRY_EXCLUSIVE))
                continue;
            else if (entries[i] & ENTRY_FILE)
                run.state = PAGE_OF_FILE;
            else if (huge_pages)
                run.state = PAGE_HUGE; /* how many are huge is known, but not which */
            huge_pages -= run.state == PAGE_HUGE;
            add_run(states->runs, run);
        }
    }
    return true;
}

static bool read_entries(struct page_states *states, int fd, pid_t tid, uint64_t total_rss)
{
    g_autofree char *smaps = procfs_read(tid, "smaps", NULL);
    for (char *text = smaps, *next; text && *text; text = next) {
        /* A region's last line is its flags. */
        char *flags = strstr(text, "\nVmFlags:"), *rest;
        next = flags ? strchr(flags + 1, '\n') : NULL;
        if (!next)
            return false;
        *next++ = '\0';
        uint64_t start = g_ascii_strtoull(text, &rest, 16);
        uint64_t end = *rest ? g_ascii_strtoull(rest + 1, NULL, 16) : 0;
        uint64_t rss = bytes_of(text, "Rss"), anonymous = bytes_of(text, "Anonymous");
        if (end <= start || end > LAST_ADDRESS || !(rss || bytes_of(text, "Swap")))
            continue;
        if (end - start > MAX_EMPTY_REGION + 4 * total_rss) {
            states->unplaced_anonymous += anonymous;
            states->unplaced_file += rss - MIN(anonymous, rss);
        } else if (!read_region(states, fd, start / PAGE_BYTES, end / PAGE_BYTES, text)) {
            return false;
        }
    }
    return smaps;
}

static struct page_states *read_states(pid_t tid, bool can_scan)
{
    OWNED_FD fd = procfs_open(tid, "pagemap", O_RDONLY);
    g_autofree char *status = procfs_read(tid, "status", NULL);
    if (fd < 0 || !bytes_of(status, "VmSize"))
        return NULL;
    struct page_states *states = g_new(struct page_states, 1);
    *states = (struct page_states){
        .runs = g_array_new(FALSE, FALSE, sizeof(struct state_run)),
        .shmem = bytes_of(status, "RssShmem"),
        .swap = bytes_of(status, "VmSwap"),
    };
    /* A scan would find hugetlb pages too, which are no part of RSS. */
    bool is_read = can_scan && !bytes_of(status, "HugetlbPages")
                       ? scan_pages(states, fd)
                       : read_entries(states, fd, tid, bytes_of(status, "VmRSS"));
    if (!is_read || !states->runs->len)
        g_clear_pointer(&states, page_states_free);
    return states;
}

struct page_states *page_states_read(pid_t tid)
{
    return read_states(tid, page_scan_is_quick());
}

struct page_states *page_states_read_entries(pid_t tid)
{
    return read_states(tid, false);
}

void page_states_free(struct page_states *states)
{
    g_array_unref(states->runs);
    g_free(states);
}
