#include "target/recorder/stack_cache.h"

static uint32_t choose_way(const struct recorder_thread *thread, uint64_t key, uint32_t random)
{
    uint32_t first = first_way(key);
    for (uint32_t slot = first; slot < first + STACK_CACHE_WAYS; slot++)
        if (!thread->cached_keys[slot])
            return slot;
    return first + random % STACK_CACHE_WAYS;
}

uint32_t stack_cache_offer(struct recorder_thread *thread, uint64_t key)
{
    /* By chance, as a fixed period could keep passing over one stack of a loop. */
    thread->admission = thread->admission * UINT64_C(6364136223846793005) + 1;
    uint32_t random = thread->admission >> 32;
    if (random % STACK_CACHE_ADMISSION || !thread->known_count || thread->known_end != WALK_WHOLE)
        return NO_STACK_SLOT;
    const struct known_frame *innermost = &thread->known[thread->known_count - 1];
    uint64_t sp = innermost->registers.sp, bytes = thread->known[0].registers.sp - sp;
    uint32_t count = innermost->read_count;
    if (!count || count > MAX_CACHED_READS || bytes / 8 >> (64 - READ_OFFSET_SHIFT) ||
        (innermost->needs_bp && !innermost->registers.bp))
        return NO_STACK_SLOT;

    uint32_t slot = choose_way(thread, key, random / STACK_CACHE_ADMISSION);
    struct cached_stack *stack = &thread->cached[slot];
    thread->cached_keys[slot] = 0;
    stack->bp = innermost->needs_bp ? innermost->registers.bp : 0;
    stack->bytes = bytes;
    stack->read_count = (count + 3) & ~3U;
    for (uint32_t i = 0; i < stack->read_count; i++) {
        const struct stack_read *read = &thread->reads[i < count ? count - 1 - i : 0];
        uint64_t offset = (uint64_t)read->slot - sp;
        if (offset >= bytes || offset % 8 || read->value >> READ_OFFSET_SHIFT)
            return NO_STACK_SLOT;
        stack->reads[i] = offset / 8 << READ_OFFSET_SHIFT | read->value;
    }
    thread->cached_keys[slot] = key;
    return slot;
}
