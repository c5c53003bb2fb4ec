#include "collect/engine/ptrace/patches.h"

#include <string.h>

#include "base/units.h"
#include "thread/registers.h"

/* How far up a stack a signal handler's frame is sought. */
#define SEARCHED_BYTES (32 * KIB)

static void add_signal_frames(const struct tracee *tracee, pid_t tid, uint64_t sp, GArray *points)
{
    uint64_t words[SEARCHED_BYTES / 8];
    sp &= ~UINT64_C(7);
    ssize_t count = pread(tracee->memory_fd, words, sizeof words, (off_t)sp) / 8;
    for (ssize_t i = 0; i < count; i++) {
        struct resume_point point = {tid, sp + 8 * i, words[i]};
        if (is_ip_of_signal_frame(&words[i], count - i))
            g_array_append_val(points, point);
    }
}

GArray *resume_points_find(const struct tracee *tracee, const GArray *threads)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct resume_point));
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        struct resume_point point = {tid, 0, THREAD_GET(tid, ip)};
        g_array_append_val(points, point);
        add_signal_frames(tracee, tid, THREAD_GET(tid, sp), points);
    }
    return points;
}

/* The moved prologue is in place already, so this is sound even if the jump never follows. */
static bool move_threads_out(const struct tracee *tracee, uint64_t address,
                             const struct trampoline *code, const GArray *points)
{
    for (guint i = 0; i < points->len; i++) {
        const struct resume_point *point = &g_array_index(points, struct resume_point, i);
        uint64_t offset = point->address - address;
        if (offset == 0 || offset >= JUMP_SIZE)
            continue;
        const uint64_t *moved = &code->moved[offset];
        if (!*moved ||
            !(point->stored_at ? tracee_write(tracee, point->stored_at, moved, sizeof *moved)
                               : THREAD_SET(point->tid, ip, *moved) == 0))
            return false;
    }
    return true;
}

static bool is_hookable(const uint8_t *present, uint64_t address, const uint8_t *original,
                        size_t size, const GArray *areas)
{
    size_t skipped = code_areas_hold(areas, jump_target(present, address)) ? JUMP_SIZE : 0;
    return !memcmp(present + skipped, original + skipped, size - skipped);
}

bool patch_apply(const struct tracee *tracee, const struct code_range *range,
                 const struct hook *hook, const struct trampoline *code, const GArray *areas,
                 const GArray *resume_points, GArray *patches)
{
    struct patch patch = {.address = hook->site->address + range->bias};
    jump_encode(patch.jump, patch.address, code->entry);

    size_t available, size = MAX(hook->prologue->size, JUMP_SIZE);
    const uint8_t *original = elf_file_bytes(range->module->file, hook->site->address, &available);
    uint8_t present[UINT8_MAX];
    if (!tracee_read(tracee, patch.address, present, size) ||
        !is_hookable(present, patch.address, original, size, areas) ||
        !move_threads_out(tracee, patch.address, code, resume_points))
        return false;
    /* A forked child has its parent's jumps, and a write would copy the page. */
    if (memcmp(present, patch.jump, JUMP_SIZE) != 0 &&
        !tracee_write(tracee, patch.address, patch.jump, JUMP_SIZE))
        return false;
    memcpy(patch.original, original, JUMP_SIZE);
    g_array_append_val(patches, patch);
    return true;
}

void patches_restore(const GArray *patches, int memory_fd)
{
    for (guint i = 0; i < patches->len; i++) {
        const struct patch *patch = &g_array_index(patches, struct patch, i);
        uint8_t present[JUMP_SIZE];
        /* A hook that stays only passes its calls on. */
        if (pread(memory_fd, present, JUMP_SIZE, (off_t)patch->address) == JUMP_SIZE &&
            !memcmp(present, patch->jump, JUMP_SIZE) &&
            pwrite(memory_fd, patch->original, JUMP_SIZE, (off_t)patch->address) != JUMP_SIZE)
            return;
    }
}
