/*
 * Finds which pages of a process are in memory or in swap, from /proc/PID/pagemap, which its owner
 * may read. A pass over the address space is made in slices, so that the caller is never long away.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct page_run {
    uint64_t start, end;
    uint64_t bytes_before; /* in the earlier runs */
};

/* One pass. */
struct page_scan {
    uint64_t start_time; /* CLOCK_MONOTONIC */
    uint64_t position;   /* all below it has been looked at */
    GArray *resident;    /* struct page_run, in rising order */
    GArray *skipped;     /* the same, of regions that would have taken too long */
    /* Only where the kernel lacks PAGEMAP_SCAN, and each page's entry is read. */
    GArray *regions;
    guint next_region;
    uint64_t max_region_size;
};

/* Whether the kernel has PAGEMAP_SCAN (Linux 6.7), which passes over untouched ranges at once. */
bool page_scan_is_quick(void);

/*
 * It takes `regions` (struct region), which may be NULL if page_scan_is_quick(). `rss` tells which
 * of them are too empty to be read page by page.
 */
struct page_scan *page_scan_new(GArray *regions, uint64_t rss);
/* For one thread at a time. */
struct page_scan *page_scan_ref(struct page_scan *scan);
void page_scan_unref(struct page_scan *scan);

/* Works for about `cpu_time` nanoseconds. False once the pass is over, or the process gone. */
bool page_scan_continue(struct page_scan *scan, int pagemap_fd, uint64_t cpu_time);
/* For pages that are known in another way. They must be added in rising order. */
void page_scan_add(struct page_scan *scan, uint64_t start, uint64_t end);
/* False if a part of [start, end) was not looked at. */
bool page_scan_count(const struct page_scan *scan, uint64_t start, uint64_t end, uint64_t *bytes);

/* Of the calling thread, in nanoseconds. */
uint64_t thread_cpu_time(void);
