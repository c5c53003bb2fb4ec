#include "snapshot/resident/stacks.h"

#include "base/units.h"
#include "machine/constants.h"
#include "snapshot/model/descriptor.h"

#define MAX_GUARD MIB

static bool follows_guard(const struct address_space *space, const struct region *region)
{
    const struct region *below = region_at(space->regions, region->start - 1);
    return below && !below->accessible && below->end - below->start <= MAX_GUARD;
}

void stacks_find(struct address_space *space, GArray *spans)
{
    const struct region *regions = (const struct region *)space->regions->data;
    struct thread_layout layout = thread_layout_of(space);
    g_autofree uint64_t *ends = g_new0(uint64_t, space->regions->len);
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads) {
        uint64_t top = thread->registers.thread_pointer;
        const struct region *region = region_at(space->regions, thread->registers.sp);
        struct address_span block;
        if (descriptor_stack(space, &layout, descriptor_of(space, thread), &block))
            top = block.end - 1;
        /* The kernel may have merged the stack with a mapping above it. */
        if (region && top > thread->registers.sp && top < region->end)
            ends[region - regions] =
                MAX(ends[region - regions], MIN(PAGE_CEILING(top + 1), region->end));
    }
    FOR_EACH_IN (const struct region, region, space->regions) {
        struct address_span span = {region->start, ends[region - regions]};
        if (g_str_equal(region->path, "[stack]") ||
            (!span.end && region->writable && !region->inode && follows_guard(space, region) &&
             descriptor_before(space, &layout, region->end)))
            span.end = region->end;
        if (span.end)
            g_array_append_val(spans, span);
    }
}
