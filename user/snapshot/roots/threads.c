#include "snapshot/roots/threads.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "binary/elf_layout.h"
#include "snapshot/roots/frames.h"
#include "snapshot/roots/roots.h"

/* glibc's struct pthread, at the thread pointer. Its first and third words point to itself. */
#define DESCRIPTOR_BYTES 0x940
#define DESCRIPTOR_ALIGNMENT 64
#define DESCRIPTOR_HEADER 24 /* which holds the table of thread-local blocks */
#define DESCRIPTOR_STATE 0x308
#define STATE_EXITING 0x10
#define STATE_TERMINATED 0x20 /* it was joined or detached, and its stack awaits another thread */
#define STATE_BITS 0x7f
/* Kept for the thread-local variables of libraries that are loaded later. */
#define TLS_SURPLUS (2 * KIB)
/* The first frame of a stack lies no further than this from its end. */
#define FIRST_FRAME_BYTES 512
#define MIN_STACK_BYTES (16 * KIB)
#define MAX_TLS_BYTES (1024 * MIB)

struct claimer {
    struct address_space *space;
    GArray *claims;
    uint64_t tls_bytes; /* at least as much as lies below a thread pointer */
};

static void claim(struct claimer *claimer, uint64_t start, uint64_t end,
                  const struct stopped_thread *thread, bool is_dead)
{
    struct claim each = {{ROOT_THREAD, start & -UINT64_C(8), end & -UINT64_C(8), .thread = thread},
                         is_dead};
    if (start < end)
        g_array_append_val(claimer->claims, each);
}

static uint64_t tls_bytes(const struct address_space *space)
{
    uint64_t bytes = TLS_SURPLUS;
    FOR_EACH_IN (const struct loaded_module, module, space->modules) {
        const Elf64_Phdr *segment = elf_file_segment(module->file->elf, PT_TLS);
        bytes += segment
                     ? MIN(segment->p_memsz, MAX_TLS_BYTES) + MIN(segment->p_align, MAX_TLS_BYTES)
                     : 0;
    }
    return bytes;
}

/* The memory that holds a thread's stack and ends with its descriptor, which gives its extent. */
static bool find_stack_block(struct address_space *space, uint64_t descriptor,
                             struct address_span *block)
{
    uint64_t words[DESCRIPTOR_BYTES / 8];
    size_t count = MIN(sizeof words, PAGE_CEILING(descriptor + 1) - descriptor) / 8;
    if (address_space_read(space, descriptor, words, sizeof words))
        count = G_N_ELEMENTS(words);
    else if (!address_space_read(space, descriptor, words, count * 8))
        return false;
    for (size_t i = 1; i + 1 < count && words[0] == descriptor; i++) {
        *block = (struct address_span){words[i], words[i] + words[i + 1]};
        if (block->start && block->start < descriptor && words[i + 1] >= MIN_STACK_BYTES &&
            block->end - descriptor < 2 * PAGE_BYTES && region_at(space->regions, block->start))
            return true;
    }
    return false;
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
    uint64_t descriptor = thread->registers.thread_pointer;
    uint64_t tls_start = excess(descriptor, claimer->tls_bytes), outermost = 0;
    struct address_span stack = {0};
    if (find_stack_block(space, descriptor, &stack)) {
        outermost = excess(tls_start, FIRST_FRAME_BYTES);
    } else {
        const struct region *region = region_at(space->regions, descriptor);
        if (region)
            claim(claimer, MAX(tls_start, region->start), descriptor + DESCRIPTOR_BYTES, thread,
                  false);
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

static bool is_live(const struct address_space *space, uint64_t descriptor)
{
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        if (thread->registers.thread_pointer == descriptor)
            return true;
    return false;
}

/* A thread that no longer runs, and whose stack glibc keeps for a new one. */
struct former_thread {
    const struct region *region;
    uint64_t descriptor, end;
    uint32_t state;
};

static bool find_former_thread(struct address_space *space, const struct region *region,
                               uint64_t end, GArray *found)
{
    for (uint64_t at = end - DESCRIPTOR_ALIGNMENT; at >= end - PAGE_BYTES;
         at -= DESCRIPTOR_ALIGNMENT) {
        if (address_space_word(space, at) != at || address_space_word(space, at + 16) != at)
            continue;
        struct address_span block;
        struct former_thread thread = {region, at, end,
                                       (uint32_t)address_space_word(space, at + DESCRIPTOR_STATE)};
        if (thread.state <= STATE_BITS && !is_live(space, at) &&
            find_stack_block(space, at, &block) && block.start == region[-1].start)
            g_array_append_val(found, thread);
        return true;
    }
    return false;
}

/* Each stack follows its guard, and the kernel may have merged it with what lies above. */
static GArray *former_threads(struct address_space *space)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(struct former_thread));
    for (guint i = 1; i < space->regions->len; i++) {
        const struct region *region = &g_array_index(space->regions, struct region, i);
        const struct region *guard = region - 1;
        if (guard->accessible || guard->inode || guard->end != region->start || region->inode ||
            !region->writable || find_former_thread(space, region, region->end, found))
            continue;
        for (uint64_t size = MIN_STACK_BYTES; size < region->end - region->start; size *= 2)
            if (find_former_thread(space, region, region->start + size, found))
                break;
    }
    return found;
}

/* One that fork() left behind is not marked as exiting, and its whole stack stays a root. */
static void claim_former_thread(struct claimer *claimer, const struct former_thread *thread)
{
    uint64_t start = thread->region->start;
    if (thread->state & STATE_TERMINATED) {
        claim(claimer, start, thread->descriptor, NULL, true);
        claim(claimer, thread->descriptor + DESCRIPTOR_HEADER, thread->end, NULL, true);
    } else if (thread->state & STATE_EXITING) {
        claim(claimer, start, excess(thread->descriptor, claimer->tls_bytes), NULL, true);
    }
}

bool roots_lack_threads(struct address_space *space)
{
    /* The stack of a thread that is about to start looks the same. */
    if (space->has_executed)
        return false;
    struct address_span block;
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        if (thread->tid == space->pid &&
            find_stack_block(space, thread->registers.thread_pointer, &block))
            return true;
    g_autoptr(GArray) former = former_threads(space);
    FOR_EACH_IN (const struct former_thread, thread, former)
        if (!(thread->state & (STATE_EXITING | STATE_TERMINATED)))
            return true;
    return false;
}

void threads_claim(struct address_space *space, GArray *claims, GArray *roots)
{
    struct claimer claimer = {space, claims, tls_bytes(space)};
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        claim_live_thread(&claimer, thread, roots);
    const struct region *stack = space->threads->len ? NULL : main_stack(space);
    if (stack) {
        struct root root = {ROOT_MAPPING, stack->start, stack->end,
                            .name = g_intern_static_string("[stack]")};
        g_array_append_vals(claims, &(struct claim){.root = root}, 1);
    }
    g_autoptr(GArray) former = former_threads(space);
    FOR_EACH_IN (const struct former_thread, thread, former)
        claim_former_thread(&claimer, thread);
}
