/*
 * Walks a user stack by the rows of unwind_maps.h. A return address that is the uretprobe
 * trampoline is looked up in the kernel's return_instances, which also cover other tools' probes.
 */
#pragma once

#include "abi/bpf_maps.h"
#include "bpf/kernel.h"
#include "unwind/walk.h"

#define MAX_PENDING_RETURNS 16
#define MAX_FRAMES_TO_CALLER 32

struct segment {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint64_t));
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MAX_SEGMENTS);
    __type(key, uint32_t);
    __array(values, struct segment);
} unwind_maps SEC(".maps");

/* Each word holds a rule and all of its key that the index does not, so no lock is needed. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1U << RULE_CACHE_BITS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} rule_cache SEC(".maps");

struct walk {
    struct frame_registers frame;
    uint64_t ranges;
    uint64_t range[RANGE_WORDS]; /* of the last frame, and most often of the next */
    uint32_t low, high;          /* of a bisection; on the stack the verifier would follow each */
};

static __always_inline uint64_t unwind_maps_word(uint32_t index)
{
    uint32_t segment_index = index >> SEGMENT_BITS, word_index = index & (SEGMENT_WORDS - 1);
    void *segment = bpf_map_lookup_elem(&unwind_maps, &segment_index);
    const uint64_t *word = segment ? bpf_map_lookup_elem(segment, &word_index) : NULL;
    return word ? *word : 0;
}

__noinline int bisect_once(struct walk *walk, uint32_t first, uint32_t stride, uint64_t mask,
                           uint64_t key)
{
    if (!walk || walk->low >= walk->high)
        return false;
    uint32_t middle = (walk->low + walk->high) / 2;
    if ((unwind_maps_word(first + middle * stride) & mask) <= key)
        walk->low = middle + 1;
    else
        walk->high = middle;
    return true;
}

/* How many of a span's entries begin with a word whose masked value is at most `key`. */
__noinline int count_up_to(struct walk *walk, uint64_t span, uint32_t stride, uint64_t mask,
                           uint64_t key)
{
    if (!walk)
        return 0;
    walk->low = 0;
    walk->high = span_count(span);
    for (int i = 0; i < SPAN_COUNT_BITS; i++)
        if (!bisect_once(walk, span_first(span), stride, mask, key))
            break;
    return (int)walk->low;
}

__noinline int find_range(struct walk *walk, uint64_t address)
{
    if (!walk)
        return false;
    if (address >= walk->range[RANGE_START] && address < walk->range[RANGE_END])
        return true;
    uint32_t before = count_up_to(walk, walk->ranges, RANGE_WORDS, UINT64_MAX, address);
    if (!before)
        return false;
    for (int i = 0; i < RANGE_WORDS; i++)
        walk->range[i] =
            unwind_maps_word(span_first(walk->ranges) + (before - 1) * RANGE_WORDS + i);
    return address < walk->range[RANGE_END];
}

static __always_inline unwind_rule find_rule(struct walk *walk, uint64_t address)
{
    if (!find_range(walk, address))
        return RULE_MISSING;
    uint64_t rows = walk->range[RANGE_ROWS];
    uint32_t in_file = address - walk->range[RANGE_BIAS], table = span_tag(rows);
    uint32_t index = (in_file ^ table * 40503) & ((1U << RULE_CACHE_BITS) - 1);
    uint64_t key = table << RULE_CACHE_BITS | in_file >> RULE_CACHE_BITS;
    volatile uint64_t *cached = table ? bpf_map_lookup_elem(&rule_cache, &index) : NULL;
    uint64_t entry = cached ? *cached : 0;
    if (entry && entry >> 32 == key)
        return entry;

    uint32_t before = count_up_to(walk, rows, 1, UINT32_MAX, in_file);
    unwind_rule rule =
        before ? unwind_maps_word(span_first(rows) + before - 1) >> 32 : RULE_MISSING;
    if (cached)
        *cached = key << 32 | rule;
    return rule;
}

/* A uretprobe puts its trampoline, which starts a page, in place of the return address. */
static __always_inline bool may_be_trampoline(uint64_t address)
{
    return address && address % MIN_PAGE_BYTES == 0;
}

/* The return address that a uretprobe has taken from the call made at `sp`; or 0. */
static __always_inline uint64_t find_pending_return(uint64_t sp)
{
    struct task_struct *task = current_task();
    struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);
    for (int i = 0; pending && i < MAX_PENDING_RETURNS; i++) {
        if (BPF_CORE_READ(pending, stack) == sp - CALL_PUSH_BYTES)
            return BPF_CORE_READ(pending, orig_ret_vaddr);
        pending = BPF_CORE_READ(pending, next);
    }
    return 0;
}

/* Repairs `frame->ip`, the return address of the call made at `frame->sp`. True if it had to. */
__noinline int undo_uretprobe(struct frame_registers *frame)
{
    uint64_t original = frame && may_be_trampoline(frame->ip) ? find_pending_return(frame->sp) : 0;
    if (original)
        frame->ip = original;
    return original != 0;
}

static __always_inline bool read_stack(__attribute__((unused)) void *context, uint64_t address,
                                       uint64_t *value)
{
    return !bpf_probe_read_user(value, sizeof *value, (void *)address);
}

static __always_inline enum walk_end move_to_caller(struct walk *walk)
{
    unwind_rule rule = find_rule(walk, walk_rule_address(walk->frame.ip));
    enum walk_end end = walk_step(&walk->frame, rule, read_stack, NULL);
    /* With larger page tables, the trampoline lies above all addresses that the step accepts. */
    return undo_uretprobe(&walk->frame) ? WALK_NOT_ENDED : end;
}

/* Stores the walk's frame in `event` and moves to its caller. Returns an enum walk_end. */
__noinline int take_frame(struct walk *walk, struct event *event, uint32_t depth)
{
    if (!walk || !event)
        return WALK_BROKEN;
    uint64_t index = event->header.value_count + event->header.frame_count;
    if (event->header.frame_count >= depth || index >= VALUE_COUNT + MAX_FRAMES)
        return WALK_TOO_DEEP;
    event->words[index] = walk->frame.ip;
    event->header.frame_count++;
    return move_to_caller(walk);
}

__noinline int take_stack(struct walk *walk, struct event *event, uint32_t depth)
{
    if (!walk || !event)
        return 0;
    int end = WALK_NOT_ENDED;
    walk->range[RANGE_END] = 0;
    for (int i = 0; end == WALK_NOT_ENDED && i <= MAX_FRAMES; i++)
        end = take_frame(walk, event, depth);
    event->header.flags |= end << EVENT_WALK_SHIFT;
    return 0;
}

/* Returns an enum walk_end; WALK_WHOLE once the walk is at the height of `sp` or above. */
__noinline int climb_once(struct walk *walk, uint64_t sp)
{
    if (!walk)
        return WALK_BROKEN;
    /* A signal may have interrupted a function that has no frame, at that very height. */
    bool is_exact = walk->frame.ip & FRAME_IS_EXACT;
    if (walk->frame.sp > sp || (walk->frame.sp == sp && !is_exact))
        return WALK_WHOLE;
    return move_to_caller(walk) ? WALK_BROKEN : WALK_NOT_ENDED;
}

/*
 * Whether the walk's frame was called, through any others, by `caller`. With a link register, only
 * a walk can tell where a return address has been saved. True too if the walk fails.
 */
__noinline int descends_from(struct walk *walk, const struct frame_registers *caller)
{
    if (!walk || !caller)
        return true;
    int end = WALK_NOT_ENDED;
    walk->range[RANGE_END] = 0;
    undo_uretprobe(&walk->frame);
    for (int i = 0; end == WALK_NOT_ENDED && i < MAX_FRAMES_TO_CALLER; i++)
        end = climb_once(walk, caller->sp);
    return end != WALK_WHOLE || (walk->frame.sp == caller->sp && walk->frame.ip == caller->ip);
}
