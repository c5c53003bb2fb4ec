/*
 * A thread's frequent stacks, which the collector knows by their slots; see abi/event.h. Loops
 * mostly alternate between a few stacks, and then the last one has little in common with the next.
 */
#pragma once

#include "common/hash.h"
#include "target/recorder/system.h"

/* Of the stacks that are not found, one in this many is put in, as that costs more than a walk. */
#define STACK_CACHE_ADMISSION 8
#define READ_OFFSET_SHIFT 48
#define NO_STACK_SLOT STACK_SLOTS

/* The Python frames are a part of the stack, so their hash is of the key. */
static inline uint64_t stack_cache_key(const struct recorder_thread *thread,
                                       const struct frame_registers *caller, uint32_t python_words)
{
    uint64_t key = hash_more(hash_more(thread->known_unloads, caller->sp), caller->ip);
    for (uint32_t i = 0; i < python_words; i++)
        key = hash_more(key, thread->python.frames[i]);
    return key | 1;
}

static inline uint32_t first_way(uint64_t key)
{
    return (key >> 32) % (STACK_SLOTS / STACK_CACHE_WAYS) * STACK_CACHE_WAYS;
}

static inline bool stack_is_unchanged(const struct cached_stack *stack, const uint64_t *sp)
{
    const uint64_t *read = stack->reads, *end = read + stack->read_count;
    for (; read < end; read += 4)
        if (((sp[read[0] >> READ_OFFSET_SHIFT] ^ read[0]) |
             (sp[read[1] >> READ_OFFSET_SHIFT] ^ read[1]) |
             (sp[read[2] >> READ_OFFSET_SHIFT] ^ read[2]) |
             (sp[read[3] >> READ_OFFSET_SHIFT] ^ read[3]))
            << (64 - READ_OFFSET_SHIFT))
            return false;
    return true;
}

/* Its slot, or NO_STACK_SLOT. */
static inline uint32_t stack_cache_find(const struct recorder_thread *thread, uint64_t key,
                                        const struct frame_registers *caller)
{
    if (UNLIKELY(thread->known_unloads != LOAD(thread->process->unload_count) ||
                 caller->sp < thread->readable_start))
        return NO_STACK_SLOT;
    for (uint32_t slot = first_way(key), ways = STACK_CACHE_WAYS; ways--; slot++) {
        const struct cached_stack *stack = &thread->cached[slot];
        if (thread->cached_keys[slot] == key && caller->sp + stack->bytes <= thread->readable_end &&
            (!stack->bp || stack->bp == caller->bp) &&
            stack_is_unchanged(stack, (const uint64_t *)caller->sp))
            return slot;
    }
    return NO_STACK_SLOT;
}

/* After stack_take(): may put that stack in. Returns its slot, or NO_STACK_SLOT. */
uint32_t stack_cache_offer(struct recorder_thread *thread, uint64_t key);
