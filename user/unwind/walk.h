/*
 * One step of a stack walk, for BPF and for the recorder alike. Freestanding.
 * The caller finds the rule for walk_rule_address() and supplies the reads.
 */
#pragma once

#include <stdbool.h>

#include "abi/event.h"
#include "abi/unwind_rule.h"

/* Without a rule, a bp further than this above sp is not taken for a frame pointer. */
#define MAX_GUESSED_FRAME 0x10000
/* Less than the thread's own data that a libc keeps above its stack. */
#define MIN_CODE_DISTANCE 1024

typedef bool stack_reader(void *context, uint64_t address, uint64_t *value);

/* A return address can lie past its function's end, so it is the call that is looked up. */
static inline uint64_t walk_rule_address(uint64_t ip)
{
    return ip & FRAME_IS_EXACT ? ip & ~FRAME_IS_EXACT : ip - 1;
}

/* The step from such a frame depends on its bp, whatever its rule. */
static inline bool walk_has_guessed_sp(const struct frame_registers *frame)
{
    return frame_link(frame) == LINK_SP_IS_GUESSED && !(frame->ip & FRAME_IS_EXACT);
}

static inline __attribute__((always_inline)) enum walk_end
walk_signal_frame(struct frame_registers *frame, stack_reader *read, void *context)
{
    uint64_t at = frame->sp, link = 0;
    if ((UCONTEXT_LR && !read(context, at + UCONTEXT_LR, &link)) ||
        !read(context, at + UCONTEXT_BP, &frame->bp) ||
        !read(context, at + UCONTEXT_SP, &frame->sp) ||
        !read(context, at + UCONTEXT_IP, &frame->ip))
        return WALK_BROKEN;
    frame->ip |= FRAME_IS_EXACT;
    frame_set_link(frame, link);
    return WALK_NOT_ENDED;
}

/*
 * On arm64, Go's call of C keeps no frame pointer. It saves its goroutine, whose second word is the
 * top of Go's stack, and its depth in that. Each of Go's frame records begins a word below sp.
 */
static inline __attribute__((always_inline)) enum walk_end
walk_to_goroutine(struct frame_registers *frame, stack_reader *read, void *context)
{
    uint64_t top, depth;
    if (!read(context, frame->sp, &top) || !read(context, top + 8, &top) ||
        !read(context, frame->sp + 8, &depth) || !read(context, top - depth, &frame->ip) ||
        !read(context, top - depth - 8, &frame->bp))
        return WALK_BROKEN;
    frame->sp = frame->bp + 8;
    frame_set_link(frame, 0);
    return is_user_address(frame->ip) ? WALK_NOT_ENDED : WALK_BROKEN;
}

static inline bool walk_may_follow_record(const struct frame_registers *frame)
{
    return frame->bp + (CALL_PUSH_BYTES ? 0 : 8) - frame->sp < MAX_GUESSED_FRAME;
}

/* Then bp was no frame pointer, but pointed to an array such as argv. */
static inline bool walk_returns_into_stack(const struct frame_registers *frame)
{
    return frame->ip - frame->bp < MIN_CODE_DISTANCE && walk_may_follow_record(frame);
}

/* Moves `frame` to its caller. */
static inline __attribute__((always_inline)) enum walk_end
walk_step(struct frame_registers *frame, unwind_rule rule, stack_reader *read, void *context)
{
    enum rule_kind kind = rule_kind(rule);
    uint64_t offset = rule_offset(rule), cfa;
    uint32_t bp_slot = rule_bp_slot(rule), ra_slot = rule_ra_slot(rule);
    if (__builtin_expect(kind == RULE_SP, 1)) {
        cfa = frame->sp + offset;
        /* The guess holds for a JIT's frames. A frame's own record, if it has one, is surer. */
        if (walk_has_guessed_sp(frame) && bp_slot == ra_slot + 8 &&
            frame->bp + bp_slot - cfa < MAX_GUESSED_FRAME)
            cfa = frame->bp + bp_slot;
    } else if (kind == RULE_BP) {
        cfa = frame->bp + offset;
    } else if (kind == RULE_OUTERMOST) {
        return WALK_WHOLE;
    } else if (kind == RULE_SIGNAL) {
        if (!offset)
            return walk_signal_frame(frame, read, context);
        if (!CALL_PUSH_BYTES)
            return walk_to_goroutine(frame, read, context);
        frame->sp = frame->bp;
        cfa = frame->bp + offset;
    } else if (kind == RULE_PLT) {
        cfa = frame->sp + ((frame->ip & 15) >= offset / 8 ? 16 : 8);
    } else if (kind == RULE_REALIGNED) {
        if (!read(context, frame->bp - offset, &cfa) || !read(context, frame->bp, &frame->bp))
            return WALK_BROKEN;
        bp_slot = 0;
    } else if (kind == RULE_MISSING && walk_may_follow_record(frame)) {
        cfa = frame->bp + 16;
        bp_slot = 16;
        ra_slot = 8;
    } else {
        return WALK_BROKEN;
    }

    if (!ra_slot)
        frame->ip = frame_link(frame);
    else if (cfa <= frame->sp || !read(context, cfa - ra_slot, &frame->ip))
        return WALK_BROKEN;
    if (bp_slot && !read(context, cfa - bp_slot, &frame->bp))
        return WALK_BROKEN;
    frame->ip = code_address(frame->ip);
    frame->sp = cfa;
    if (kind == RULE_MISSING && walk_returns_into_stack(frame))
        return WALK_BROKEN;
    frame_set_link(frame, kind == RULE_MISSING && !FRAME_RECORD_IS_AT_TOP ? LINK_SP_IS_GUESSED : 0);
    return is_user_address(frame->ip) ? WALK_NOT_ENDED : WALK_BROKEN;
}
