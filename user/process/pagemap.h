/* The kernel's interface to /proc/PID/pagemap, and the limits within which it is used. */
#pragma once

#include <stdint.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "machine/constants.h"

/* A scan beyond this kernel's addresses is refused. Every stack lies in their upper half. */
#define LAST_ADDRESS ((UINT64_C(2) << (63 - __builtin_clzl(getauxval(AT_RANDOM)))) - TOP_GAP_BYTES)
/* These bound one system call, which holds the lock that the process needs for mmap. */
#define PAGES_PER_SCAN 32768
#define RUNS_PER_SCAN 512
#define PAGES_PER_READ 4096
/* Entries take about a millisecond for each GiB, touched or not. */
#define MAX_EMPTY_REGION (4096 * MIB)

/* PAGEMAP_SCAN, which Debian 12's headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

struct scan_run {
    uint64_t start, end, categories;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_request)
#define CATEGORY_FILE (1U << 2)
#define CATEGORY_PRESENT (1U << 3)
#define CATEGORY_SWAPPED (1U << 4)
#define CATEGORY_ZERO_PAGE (1U << 5)
#define CATEGORY_HUGE (1U << 6)

#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRY_FILE (UINT64_C(1) << 61)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_PRESENT (UINT64_C(1) << 63)
