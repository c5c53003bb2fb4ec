#include "snapshot/roots/threads.h"

#include <string.h>

#include "base/numbers.h"
#include "machine/tls.h"
#include "snapshot/model/descriptor.h"
#include "snapshot/roots/frames.h"
#include "snapshot/roots/roots.h"

/* At the thread pointer. It holds the table of thread-local blocks. */
#define HEADER_BYTES (TLS_IS_ABOVE_DESCRIPTOR ? 16 : 24)
#define STATE_EXITING 0x10
#define STATE_TERMINATED 0x20 /* it was joined or detached, and its stack awaits another thread */
#define STATE_BITS 0x7f
/* The first frame of a stack lies no further than this from its end. */
#define FIRST_FRAME_BYTES 512

struct claimer {
    struct address_space *space;
    GArray *claims;
    struct thread_layout layout;
};

static void claim(struct claimer *claimer, uint64_t start, uint64_t end,
                  const struct stopped_thread *thread, bool is_dead)
{
    struct claim each = {{ROOT_THREAD, start & -UINT64_C(8), end & -UINT64_C(8), .thread = thread},
                         is_dead};
    if (start < end)
        g_array_append_val(claimer->claims, each);
}

static void add_words(GArray *roots, const struct stopped_thread *thread, const void *words,
                      size_t bytes)
{
    struct root root = {ROOT_THREAD, 0, bytes, g_memdup2(words, bytes), .thread = thread};
    g_array_append_val(roots, root);
}

static const struct region *main_stack(const struct address_space *space)
{
    FOR_EACH_IN (const struct region, region, space->regions)
        if (space->start_stack ? space->start_stack - region->start < region->end - region->start
                               : !strcmp(region->path, "[stack]"))
            return region;
    return NULL;
}

static void claim_live_thread(struct claimer *claimer, const struct stopped_thread *thread,
                              GArray *roots)
{
    struct address_space *space = claimer->space;
    uint64_t descriptor = descriptor_of(space, thread);
    uint64_t data_start = excess(descriptor, claimer->layout.below), outermost = 0;
    struct address_span stack = {0};
    if (descriptor_stack(space, &claimer->layout, descriptor, &stack)) {
        outermost = excess(data_start, FIRST_FRAME_BYTES);
    } else {
        const struct region *region = region_at(space->regions, descriptor);
        if (region)
            claim(claimer, MAX(data_start, region->start),
                  MIN(descriptor + claimer->layout.above, region->end), thread, false);
        /* A thread that clone() made has a stack of unknown extent, which is scanned whole. */
        region = thread->tid == space->pid ? main_stack(space) : NULL;
        stack =
            region ? (struct address_span){region->start, region->end} : (struct address_span){0};
        outermost = excess(space->start_stack ?: stack.end, FIRST_FRAME_BYTES);
    }
    struct live_frames live = frames_find_live(space, thread, stack, outermost);
    claim(claimer, stack.start, live.start, thread, true);
    claim(claimer, live.start, stack.end, thread, false);
    if (live.has_exited) {
        add_words(roots, thread, live.registers, sizeof live.registers);
    } else {
        add_words(roots, thread, &thread->registers, sizeof thread->registers);
        add_words(roots, thread, thread->vector_words, sizeof thread->vector_words);
    }
}

static bool is_live(struct address_space *space, uint64_t descriptor)
{
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        if (descriptor_of(space, thread) == descriptor)
            return true;
    return false;
}

/* A thread that no longer runs, and whose stack glibc keeps for a new one. */
struct former_thread {
    const struct region *region;
    uint64_t descriptor, end;
    uint32_t state;
};

static bool find_former_thread(struct address_space *space, const struct thread_layout *layout,
                               const struct region *region, uint64_t end, GArray *found)
{
    uint64_t at = descriptor_before(space, layout, end);
    if (!at)
        return false;
    struct address_span block;
    struct former_thread thread = {region, at, end,
                                   (uint32_t)address_space_word(space, at + DESCRIPTOR_STATE)};
    if (thread.state <= STATE_BITS && !is_live(space, at) &&
        descriptor_stack(space, layout, at, &block) && block.start == region[-1].start)
        g_array_append_val(found, thread);
    return true;
}

/* Each stack follows its guard, and the kernel may have merged it with what lies above. */
static GArray *former_threads(struct address_space *space, const struct thread_layout *layout)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct former_thread));
    for (guint i = 1; i < space->regions->len; i++) {
        const struct region *region = &g_array_index(space->regions, struct region, i);
        const struct region *guard = region - 1;
        if (guard->accessible || guard->inode || guard->end != region->start || region->inode ||
            !region->writable || find_former_thread(space, layout, region, region->end, found))
            continue;
        for (uint64_t size = MIN_STACK_BYTES; size < region->end - region->start; size *= 2)
            if (find_former_thread(space, layout, region, region->start + size, found))
                break;
    }
    return found;
}

/* One that fork() left behind is not marked as exiting, and its whole stack stays a root. */
static void claim_former_thread(struct claimer *claimer, const struct former_thread *thread)
{
    uint64_t start = thread->region->start;
    if (thread->state & STATE_TERMINATED) {
        uint64_t header = thread->descriptor + claimer->layout.thread_pointer;
        claim(claimer, start, header, NULL, true);
        claim(claimer, header + HEADER_BYTES, thread->end, NULL, true);
    } else if (thread->state & STATE_EXITING) {
        claim(claimer, start, excess(thread->descriptor, claimer->layout.below), NULL, true);
    }
}

bool roots_lack_threads(struct address_space *space)
{
    /* The stack of a thread that is about to start looks the same. */
    if (space->has_executed)
        return false;
    struct thread_layout layout = thread_layout_of(space);
    struct address_span block;
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        if (thread->tid == space->pid &&
            descriptor_stack(space, &layout, descriptor_of(space, thread), &block))
            return true;
    g_autoptr(GArray) former = former_threads(space, &layout);
    FOR_EACH_IN (const struct former_thread, thread, former)
        if (!(thread->state & (STATE_EXITING | STATE_TERMINATED)))
            return true;
    return false;
}

void threads_claim(struct address_space *space, GArray *claims, GArray *roots)
{
    struct claimer claimer = {space, claims, thread_layout_of(space)};
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        claim_live_thread(&claimer, thread, roots);
    const struct region *stack = space->threads->len ? NULL : main_stack(space);
    if (stack) {
        struct root root = {ROOT_MAPPING, stack->start, stack->end,
                            .name = g_intern_static_string("[stack]")};
        g_array_append_vals(claims, &(struct claim){.root = root}, 1);
    }
    g_autoptr(GArray) former = former_threads(space, &claimer.layout);
    FOR_EACH_IN (const struct former_thread, thread, former)
        claim_former_thread(&claimer, thread);
}
