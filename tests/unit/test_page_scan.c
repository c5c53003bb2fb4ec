/* Scans the test's own pages, with PAGEMAP_SCAN where the kernel has it, and entry by entry. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "machine/constants.h"
#include "process/page_scan.h"
#include "process/page_states.h"
#include "process/procfs.h"
#include "tests/unit/suite.h"

static char *map(GArray *regions, uint64_t size)
{
    char *area = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(area != MAP_FAILED);
    madvise(area, size, MADV_NOHUGEPAGE);
    struct region region = {(uintptr_t)area, (uintptr_t)area + size, .accessible = true};
    g_array_append_val(regions, region);
    return area;
}

static struct page_scan *scan_in_slices(GArray *regions, unsigned *slices)
{
    OWNED_FD fd = open("/proc/self/pagemap", O_RDONLY);
    struct page_scan *scan = page_scan_new(regions, 0);
    for (*slices = 1; page_scan_continue(scan, fd, 0);)
        ++*slices;
    return scan;
}

START_TEST(touched_pages_are_counted_to_the_byte)
{
    g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    char *area = map(regions, 32 * MIB);
    for (uint64_t at = 0; at < 24 * MIB; at += 3 * PAGE_BYTES)
        area[at] = 1;
    unsigned slices;
    struct page_scan *scan =
        scan_in_slices(_i && page_scan_is_quick() ? NULL : g_array_ref(regions), &slices);
    uint64_t start = (uintptr_t)area, bytes;
    ck_assert_uint_gt(slices, 1);
    ck_assert(page_scan_count(scan, start, start + 32 * MIB, &bytes));
    ck_assert_uint_eq(bytes, 8 * MIB);
    ck_assert(page_scan_count(scan, start + 16, start + 3 * PAGE_BYTES + 5, &bytes));
    ck_assert_uint_eq(bytes, PAGE_BYTES - 16 + 5);
    page_scan_unref(scan);
}
END_TEST

START_TEST(a_vast_region_is_not_read_entry_by_entry)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    char *area = map(regions, MIB * MIB);
    unsigned slices;
    struct page_scan *scan = scan_in_slices(regions, &slices);
    uint64_t bytes;
    ck_assert_uint_eq(slices, 1);
    ck_assert(!page_scan_count(scan, (uintptr_t)area, (uintptr_t)area + MIB, &bytes));
    page_scan_unref(scan);
}
END_TEST

static uint64_t bytes_in_state(const struct page_states *states, const char *area,
                               enum page_state state)
{
    uint64_t bytes = 0, start = (uintptr_t)area, end = start + MIB;
    for (guint i = 0; i < states->runs->len; i++) {
        const struct state_run *run = &g_array_index(states->runs, struct state_run, i);
        if (run->state == state && run->start < end && run->end > start)
            bytes += MIN(run->end, end) - MAX(run->start, start);
    }
    return bytes;
}

START_TEST(both_ways_tell_written_pages_from_read_ones)
{
    OWNED_FD fd = memfd_create("pages", 0);
    ck_assert_int_eq(ftruncate(fd, MIB), 0);
    char *file = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    char *area = map(regions, MIB);
    ck_assert(!memchr(area, 1, MIB) && !memchr(file, 1, MIB));
    area[0] = area[9 * PAGE_BYTES] = file[PAGE_BYTES] = 1;

    struct page_states *states = (_i ? page_states_read : page_states_read_entries)(getpid());
    ck_assert_uint_eq(bytes_in_state(states, area, PAGE_ANONYMOUS), 2 * PAGE_BYTES);
    ck_assert_uint_eq(bytes_in_state(states, file, PAGE_ANONYMOUS), PAGE_BYTES);
    ck_assert_uint_eq(bytes_in_state(states, file, PAGE_OF_FILE), MIB - PAGE_BYTES);
    page_states_free(states);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, both_ways_tell_written_pages_from_read_ones, 0, 2);
    tcase_add_loop_test(tests, touched_pages_are_counted_to_the_byte, 0, 2);
    tcase_add_test(tests, a_vast_region_is_not_read_entry_by_entry);
}
