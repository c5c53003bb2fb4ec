#include "collect/engine/ptrace/threads.h"

#include <string.h>

#include "base/units.h"
#include "collect/engine/ptrace/code_area.h"
#include "thread/slot.h"

/* What the first thread's stack will grow into, and what any other's is taken to have. */
#define MAIN_STACK_GROWTH (8 * MIB)
#define MIN_THREAD_STACK (64 * KIB)

bool thread_check_slot_register(const struct tracee *tracee, pid_t tid, const GArray *regions,
                                const GArray *areas, GError **error)
{
    uint64_t base = THREAD_GET(tid, slot);
    const struct region *region = region_at(regions, base);
    return !base || code_areas_hold(areas, base) || (region && region_is_channel(tracee, region)) ||
           failure(error, "it uses the gs register, as Wine does, and so does the recorder; use "
                          "--engine uprobe");
}

bool thread_enter_slot(pid_t tid, const struct thread_slot *slot, const GArray *regions,
                       GError **error)
{
    uint64_t sp = THREAD_GET(tid, sp);
    const struct region *stack = region_at(regions, sp);
    uint64_t start = stack ? stack->start : PAGE_FLOOR(sp) - MIN_THREAD_STACK;
    if (stack && !strcmp(stack->path, "[stack]"))
        start = MIN(start, stack->end - MAIN_STACK_GROWTH);
    slot->thread->readable_start = start;
    slot->thread->readable_end = stack ? stack->end : PAGE_CEILING(sp);
    g_autofree char *status = SLOT_NEEDS_INNER_TID ? procfs_read(tid, "status", NULL) : NULL;
    struct slot_owner owner = {tid, procfs_inner_id(status, tid), slot->index, slot->address};
    return slot_assign(&slot->channel->process->slots, &owner) ||
           failure(error, "this system does not let ptrace point its thread %d at the recorder",
                   tid);
}

void thread_leave_slot(struct thread_slot *slot)
{
    slot_withdraw(&slot->channel->process->slots, slot->index);
    slot_close(slot);
}

void thread_mute(pid_t tid, const struct channel *channel)
{
    THREAD_SET(tid, slot, channel->mute_slot);
}

void thread_leave_channel(pid_t tid, const struct channel *channel, uint64_t inert)
{
    uint64_t base = THREAD_GET(tid, slot);
    for (guint i = 0; i < channel->segments->len; i++) {
        const struct channel_segment *segment =
            &g_array_index(channel->segments, struct channel_segment, i);
        if (base - segment->address < segment->size)
            THREAD_SET(tid, slot, inert);
    }
}
