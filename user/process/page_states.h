/* Which pages count in a process's RSS or swap, and as what. The process need not be stopped. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum page_state {
    PAGE_ANONYMOUS, /* a private copy of a file's page too */
    PAGE_HUGE,      /* anonymous, in a transparent huge page */
    PAGE_OF_FILE,   /* or of shared memory */
    PAGE_SWAPPED,
};

struct state_run {
    uint64_t start, end;
    enum page_state state;
};

struct page_states {
    GArray *runs; /* struct state_run, in rising order */
    /* In RSS but in no run, as their regions are too sparse to be read page by page. */
    uint64_t unplaced_anonymous, unplaced_file;
    uint64_t shmem, swap; /* the kernel's totals */
};

/*
 * Call it before the process is copied or read: a copy makes every page look shared, and reading
 * brings pages in. NULL if the process is gone, or may not be examined.
 */
struct page_states *page_states_read(pid_t tid);
/* The same, by the means that kernels before 6.7 have. */
struct page_states *page_states_read_entries(pid_t tid);
void page_states_free(struct page_states *states);
