/*
 * A program that puts a copy of its code in the code's place, as to have it on huge pages, copies
 * the breakpoints too. The kernel knows no uprobe there, and would kill it at the first one. So it
 * is stopped until the collector has taken them out of the copy; see uprobe/moved_code.h.
 */
#pragma once

#include <linux/mman.h>

#define STOP_SIGNAL 19

__noinline int overlaps_code(struct walk *walk, uint64_t start, uint64_t size)
{
    if (!walk)
        return false;
    uint32_t before = count_up_to(walk, walk->ranges, RANGE_WORDS, UINT64_MAX, start + size - 1);
    return before && unwind_maps_word(span_first(walk->ranges) + (before - 1) * RANGE_WORDS +
                                      RANGE_END) > start;
}

static __always_inline void stop_for_copy(struct process_slot *process, struct moved_code move)
{
    if (bpf_send_signal(STOP_SIGNAL))
        return;
    process->moved.from = move.from;
    process->moved.to = move.to;
    __sync_lock_test_and_set(&process->moved.size, move.size);
}

/* At the entry of any call. The copy is moved by mremap, or mapped in place and then filled. */
static __always_inline void notice_moved_code(struct thread_state *state,
                                              struct process_slot *process, uint8_t action)
{
    const uint64_t *argument = state->arguments;
    if (action == ACTION_REMAP || action == ACTION_MOVE) {
        if ((argument[3] & MREMAP_FIXED) && overlaps_code(&state->walk, argument[4], argument[2]))
            stop_for_copy(process, (struct moved_code){argument[0], argument[4], argument[2]});
    } else if (action == ACTION_MAP) {
        if ((argument[3] & MAP_FIXED) && overlaps_code(&state->walk, argument[0], argument[1]))
            process->has_replaced_code = true;
    } else if (action == ACTION_PROTECT && process->has_replaced_code) {
        if ((argument[2] & PROT_EXEC) && overlaps_code(&state->walk, argument[0], argument[1]))
            stop_for_copy(process, (struct moved_code){argument[0], argument[0], argument[1]});
    }
}
