/*
 * Reads .eh_frame for an address when it first meets it, and caches the rule, so no table is built
 * at start-up. The outer frames of a thread's last stack are reused once each word that the old
 * walk read has been compared; unlike a walk's, those loads do not wait for each other.
 */
#include "target/recorder/stack.h"

#include "target/recorder/system.h"
#include "unwind/cfi.h"
#include "unwind/walk.h"

static __attribute__((noinline)) unwind_rule work_out_rule(struct recorder_process *process,
                                                           uint64_t address, uint64_t *cached)
{
    const struct recorder_range *found = 0;
    uint32_t count = LOAD(process->range_count);
    for (const struct recorder_range *range = process->ranges; count--; range++)
        if (address < LOAD(range->end) && address >= range->start && (!found || range->fixed_rule))
            found = range;
    if (!found)
        return RULE_MISSING;

    unwind_rule rule = found->fixed_rule;
    if (!rule && found->frames.table_count) {
        /* A loader of the program's own unmaps files without telling us. */
        if (!LOAD(process->is_sandboxed) &&
            !system_can_read(process, (uint64_t)found->frames.frames))
            return RULE_MISSING;
        rule = cfi_rule_at(&found->frames, address - found->bias);
    }
    STORE(*cached, address >> RECORDER_CACHE_BITS << 32 | rule);
    return rule;
}

static inline unwind_rule find_rule(struct recorder_process *process, uint64_t address)
{
    uint64_t *cached = &process->rule_cache[address & ((1 << RECORDER_CACHE_BITS) - 1)];
    uint64_t entry = LOAD(*cached);
    return LIKELY(entry >> 32 == address >> RECORDER_CACHE_BITS)
               ? (unwind_rule)entry
               : work_out_rule(process, address, cached);
}

/*
 * The same frame can be reached by other callers, so each word that the old walk read beyond it is
 * compared; unlike a walk's, these loads do not wait for each other. Returns NULL if all agree.
 */
static inline const struct known_frame *find_change(const struct known_frame *outermost,
                                                    const struct known_frame *frame)
{
    for (; frame > outermost; frame--) {
        const struct frame_registers *caller = &frame[-1].registers;
        if (*(const uint64_t *)(caller->sp - rule_ra_slot(frame->rule)) != caller->ip ||
            (frame->saved_bp && *frame->saved_bp != caller->bp))
            return frame - 1;
    }
    return 0;
}

static inline void remember(struct known_frame *known, const struct known_frame *fresh,
                            const struct known_frame *caller)
{
    enum rule_kind kind = rule_kind(fresh->rule);
    bool uses_bp = kind == RULE_BP || kind == RULE_REALIGNED || kind == RULE_MISSING;
    bool caller_needs_bp = caller && caller->needs_bp;
    uint64_t saved_bp = 0;
    if (caller_needs_bp && (kind == RULE_REALIGNED || kind == RULE_MISSING))
        saved_bp = fresh->registers.bp;
    else if (caller_needs_bp && rule_bp_slot(fresh->rule))
        saved_bp = caller->registers.sp - rule_bp_slot(fresh->rule);
    known->registers = fresh->registers;
    known->rule = fresh->rule;
    known->saved_bp = (const uint64_t *)saved_bp;
    known->needs_bp = uses_bp || (caller_needs_bp && !saved_bp);
}

/* How many of the last stack's frames may serve again. */
static inline uint32_t count_candidates(struct recorder_thread *thread)
{
    uint32_t unloads = LOAD(thread->process->unload_count), count = thread->known_count;
    bool stale = thread->known_unloads != unloads;
    thread->known_unloads = unloads;
    thread->known_count = 0;
    return !count || stale || thread->known[0].registers.sp > thread->readable_end ||
                   thread->known[count - 1].registers.sp <= thread->readable_start
               ? 0
               : count;
}

/* The wrapper of the innermost open call that lies at or above `sp`; 0 if there is none. */
static inline uint64_t next_wrapper(const struct recorder_thread *thread, uint64_t sp,
                                    uint32_t *open)
{
    while (*open && thread->wrapper_sp[*open - 1] < sp)
        --*open;
    return *open ? thread->wrapper_sp[*open - 1] : 0;
}

void stack_take(struct recorder_thread *thread, const struct frame_registers *caller,
                uint32_t depth, struct event_header *header, uint64_t *frames)
{
    struct frame_registers frame = *caller;
    struct known_frame *known = thread->known;
    uint32_t kept = count_candidates(thread), count = 0, open = thread->capture.open_count;
    uint64_t wrapper = next_wrapper(thread, frame.sp, &open);
    bool is_plain = true;
    enum walk_end end;
    for (;;) {
        if (UNLIKELY(frame.sp == wrapper)) {
            frame = thread->capture.open[--open].caller;
            wrapper = next_wrapper(thread, frame.sp, &open);
            is_plain = false;
            continue;
        }
        while (kept && known[kept - 1].registers.sp < frame.sp)
            kept--;
        const struct known_frame *match = &known[kept - 1];
        if (kept && match->registers.sp == frame.sp && match->registers.ip == frame.ip &&
            (!match->needs_bp || match->registers.bp == frame.bp)) {
            const struct known_frame *change = find_change(known, match);
            end = thread->known_end;
            if (!change && count + kept <= depth)
                break;
            kept = change ? change - known : 0;
        }

        end = WALK_TOO_DEEP;
        if (count < depth) {
            unwind_rule rule = find_rule(thread->process, walk_rule_address(frame.ip));
            thread->fresh[count].registers = frame;
            thread->fresh[count].rule = rule;
            frames[count++] = frame.ip;
            is_plain &= rule_kind(rule) != RULE_SIGNAL;
            end = walk_step(&frame, rule, system_read_stack, thread);
        }
        if (end != WALK_NOT_ENDED) {
            kept = 0;
            break;
        }
    }

    header->frame_count = count;
    header->kept_frames = kept;
    header->flags |= end << EVENT_WALK_SHIFT;
    if (!is_plain || end == WALK_TOO_DEEP)
        return;
    for (; count; kept++)
        remember(&known[kept], &thread->fresh[--count], kept ? &known[kept - 1] : 0);
    thread->known_end = end;
    thread->known_count = kept;
}
