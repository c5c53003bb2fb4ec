/* Keeps the set of trapped pages, and closes them by either method. */
#include <linux/mman.h>

#include "trapper/turns.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define MAX_OPENINGS 8
#define RUNS trapped_pages.runs

struct trapped_pages trapped_pages;
static struct spin_lock lock;
static bool has_failed;
static uint32_t running_kernels;
/* Of the thread whose turn it is. No other thread looks at them meanwhile. */
static struct address_span openings[MAX_OPENINGS];
static uint32_t opening_count;

static const struct address_span EVERYTHING = {0, UINT64_MAX};

static bool uses_protections(void)
{
    return !trapper.key && (trapper.rests_closed || running_kernels);
}

static bool protect(struct address_span span, bool is_closed)
{
    uint64_t size = span.end - span.start;
    if (trapper.key)
        return !system_call(__NR_pkey_mprotect, span.start, size, READ_WRITE,
                            is_closed ? trapper.key : 0);
    uint64_t closed = trapper.is_for_watches ? PROT_READ : PROT_NONE;
    return !uses_protections() ||
           !system_call(__NR_mprotect, span.start, size, is_closed ? closed : READ_WRITE, 0);
}

static uint32_t first_ending_after(uint64_t address)
{
    uint32_t low = 0, high = trapped_pages.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (RUNS[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds_any(struct address_span span)
{
    uint32_t index = first_ending_after(span.start);
    return index < trapped_pages.count && RUNS[index].start < span.end;
}

static bool protect_within(struct address_span span, bool is_closed)
{
    bool has_all = true;
    for (uint32_t i = first_ending_after(span.start);
         i < trapped_pages.count && RUNS[i].start < span.end; i++)
        has_all &=
            protect((struct address_span){RUNS[i].start > span.start ? RUNS[i].start : span.start,
                                          RUNS[i].end < span.end ? RUNS[i].end : span.end},
                    is_closed);
    return has_all;
}

/* Whole runs need no new mappings, but for one that has merged with a guard page: it comes last. */
static void release_all(void)
{
    if (!protect_within(EVERYTHING, false))
        protect_within(EVERYTHING, false);
    trapped_pages.count = 0;
}

/* A change fails when the process has as many mappings as vm.max_map_count allows. */
static void require(bool has_succeeded)
{
    if (has_succeeded)
        return;
    release_all();
    STORE(has_failed, true);
}

/* Puts `count` runs in the place of those from `first` to before `end`. */
static bool replace_runs(uint32_t first, uint32_t end, const struct address_span *runs,
                         uint32_t count)
{
    uint32_t later = trapped_pages.count - end;
    if (first + count + later > MAX_TRAPPED_RUNS)
        return false;
    bool moves_up = first + count > end;
    for (uint32_t i = 0; first + count != end && i < later; i++) {
        uint32_t which = moves_up ? later - 1 - i : i;
        RUNS[first + count + which] = RUNS[end + which];
    }
    for (uint32_t i = 0; i < count; i++)
        RUNS[first + i] = runs[i];
    trapped_pages.count = first + count + later;
    return true;
}

static bool add_run(struct address_span span)
{
    uint32_t first = first_ending_after(span.start - 1), end = first;
    for (; end < trapped_pages.count && RUNS[end].start <= span.end; end++) {
        span.start = RUNS[end].start < span.start ? RUNS[end].start : span.start;
        span.end = RUNS[end].end > span.end ? RUNS[end].end : span.end;
    }
    return replace_runs(first, end, &span, 1);
}

static bool cut_runs(struct address_span span)
{
    struct address_span rest[2];
    uint32_t first = first_ending_after(span.start), end = first, count = 0;
    for (; end < trapped_pages.count && RUNS[end].start < span.end; end++) {
        if (RUNS[end].start < span.start)
            rest[count++] = (struct address_span){RUNS[end].start, span.start};
        if (RUNS[end].end > span.end)
            rest[count++] = (struct address_span){span.end, RUNS[end].end};
    }
    return replace_runs(first, end, rest, count);
}

bool pages_trap(uint64_t start, uint64_t size)
{
    struct address_span span = {start, start + size};
    spin_lock(&lock);
    bool is_trapped = !has_failed && add_run(span) && protect(span, true);
    spin_unlock(&lock);
    return is_trapped;
}

void pages_release(uint64_t start, uint64_t size)
{
    struct address_span span = {start, start + size};
    spin_lock(&lock);
    require(protect_within(span, false) && cut_runs(span));
    spin_unlock(&lock);
}

void pages_release_all(void)
{
    spin_lock(&lock);
    release_all();
    spin_unlock(&lock);
}

bool pages_have_failed(void)
{
    return LOAD(has_failed);
}

static struct address_span pages_around(uint64_t address, uint64_t size)
{
    uint64_t last = address + size - 1;
    return (struct address_span){PAGE_FLOOR(address), last < address || last >= -PAGE_BYTES
                                                          ? UINT64_MAX
                                                          : PAGE_FLOOR(last) + PAGE_BYTES};
}

bool pages_are_closed(uint64_t address, uint64_t size)
{
    if (trapper.key || !size)
        return false;
    spin_lock(&lock);
    bool are_closed = uses_protections() && holds_any(pages_around(address, size));
    spin_unlock(&lock);
    return are_closed;
}

bool pages_open(uint64_t address, uint64_t size)
{
    if (!pages_are_closed(address, size))
        return false;
    struct address_span span = pages_around(address, size);
    turns_take();
    spin_lock(&lock);
    bool is_open = false;
    for (uint32_t i = 0; i < opening_count; i++)
        is_open |= openings[i].start <= span.start && span.end <= openings[i].end;
    if (!is_open) {
        if (opening_count == MAX_OPENINGS) {
            span = EVERYTHING;
            opening_count = 0;
        }
        openings[opening_count++] = span;
        require(protect_within(span, false));
    }
    bool holds_some = holds_any(span);
    spin_unlock(&lock);
    return holds_some;
}

void pages_open_all(void)
{
    pages_open(0, UINT64_MAX);
}

bool pages_are_open(void)
{
    return LOAD(opening_count);
}

void pages_close(void)
{
    if (!pages_are_open() || !turns_include_caller())
        return;
    spin_lock(&lock);
    while (opening_count)
        require(protect_within(openings[--opening_count], true));
    spin_unlock(&lock);
}

void pages_count_kernel(bool is_entry)
{
    spin_lock(&lock);
    if (is_entry && !running_kernels++)
        require(protect_within(EVERYTHING, true));
    if (!is_entry && running_kernels == 1)
        require(protect_within(EVERYTHING, false));
    running_kernels -= !is_entry && running_kernels;
    spin_unlock(&lock);
}

void pages_enter_fork(void)
{
    spin_unlock(&lock);
    pages_release_all();
    opening_count = running_kernels = 0;
}
