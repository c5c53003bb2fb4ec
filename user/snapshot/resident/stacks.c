#include "snapshot/resident/stacks.h"

#include "base/units.h"
#include "machine/constants.h"

#define MAX_GUARD MIB
#define DESCRIPTOR_ALIGNMENT 64

static bool follows_guard(const struct address_space *space, const struct region *region)
{
    const struct region *below = region_at(space->regions, region->start - 1);
    return below && !below->accessible && below->end - below->start <= MAX_GUARD;
}

/* glibc puts a thread's descriptor at the top of its stack. Two of its words point to itself. */
static bool ends_with_descriptor(struct address_space *space, const struct region *region)
{
    uint64_t words[PAGE_BYTES / 8], page = region->end - PAGE_BYTES;
    address_space_read(space, page, words, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i += DESCRIPTOR_ALIGNMENT / 8)
        if (words[i] == page + i * 8 && words[i + 2] == words[i])
            return true;
    return false;
}

void stacks_find(struct address_space *space, GArray *spans)
{
    const struct region *regions = (const struct region *)space->regions->data;
    g_autofree uint64_t *ends = g_new0(uint64_t, space->regions->len);
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads) {
        uint64_t top = thread->registers.thread_pointer;
        const struct region *region = region_at(space->regions, thread->registers.sp);
        /* The kernel may have merged the stack with a mapping above it. */
        if (region && top > thread->registers.sp && top < region->end)
            ends[region - regions] =
                MAX(ends[region - regions], MIN((top / PAGE_BYTES + 1) * PAGE_BYTES, region->end));
    }
    FOR_EACH_IN (const struct region, region, space->regions) {
        struct address_span span = {region->start, ends[region - regions]};
        if (g_str_equal(region->path, "[stack]") ||
            (!span.end && region->writable && !region->inode && follows_guard(space, region) &&
             ends_with_descriptor(space, region)))
            span.end = region->end;
        if (span.end)
            g_array_append_val(spans, span);
    }
}
