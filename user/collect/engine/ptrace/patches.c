#include "collect/engine/ptrace/patches.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "collect/engine/ptrace/veneers.h"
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
                        size_t size, const GArray *areas, struct address_span veneers)
{
    uint64_t target = jump_target(present, address);
    bool is_ours =
        code_areas_hold(areas, target) || (target >= veneers.start && target < veneers.end);
    size_t skipped = is_ours ? JUMP_SIZE : 0;
    return !memcmp(present + skipped, original + skipped, size - skipped);
}

static size_t checked_size(const struct hook *hook)
{
    return MAX(hook->prologue->size, JUMP_SIZE);
}

/* For `count` sites that begin in one page, with one read and as a rule one write. */
static void apply_in_page(const struct tracee *tracee, const struct code_range *range,
                          struct jump_site *sites, guint count, const GArray *resume_points,
                          GArray *patches)
{
    uint64_t start = sites[0].hook->prologue->address, address = start + range->bias;
    size_t size = 0, available;
    for (guint i = 0; i < count; i++)
        size = MAX(size, sites[i].hook->prologue->address - start + checked_size(sites[i].hook));
    const uint8_t *original = elf_file_bytes(range->module->file, start, &available);
    uint8_t present[MAX_PAGE_BYTES + UINT8_MAX];
    if (size > available || !tracee_read(tracee, address, present, size))
        return;
    /* Another tool may be removing its breakpoint, which must not be written back. */
    bool writes_once = !memcmp(present, original, size);

    guint old_count = patches->len;
    size_t written_size = 0;
    for (guint i = 0; i < count; i++) {
        size_t at = sites[i].hook->prologue->address - start;
        struct patch patch = {.address = address + at};
        jump_encode(patch.jump, patch.address, sites[i].code->jumped_to);
        if (!is_hookable(present + at, patch.address, original + at, checked_size(sites[i].hook),
                         tracee->own_areas, veneers_room(range)) ||
            !move_threads_out(tracee, patch.address, sites[i].code, resume_points))
            continue;
        /* A forked child has its parent's jumps, and a write would copy the page. */
        if (!writes_once && memcmp(present + at, patch.jump, JUMP_SIZE) != 0 &&
            !tracee_write(tracee, patch.address, patch.jump, JUMP_SIZE))
            continue;
        memcpy(present + at, patch.jump, JUMP_SIZE);
        memcpy(patch.original, original + at, JUMP_SIZE);
        g_array_append_val(patches, patch);
        sites[i].is_hooked = true;
        written_size = at + JUMP_SIZE;
    }
    if (!writes_once || !written_size || tracee_write(tracee, address, present, written_size))
        return;
    g_array_set_size(patches, old_count);
    for (guint i = 0; i < count; i++)
        sites[i].is_hooked = false;
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct jump_site *)a)->hook->prologue->address,
                   ((const struct jump_site *)b)->hook->prologue->address);
}

void patches_apply(const struct tracee *tracee, const struct code_range *range, GArray *sites,
                   const GArray *resume_points, GArray *patches)
{
    g_array_sort(sites, compare_sites);
    struct jump_site *all = (struct jump_site *)sites->data;
    for (guint first = 0, end = 0; first < sites->len; first = end) {
        uint64_t page = PAGE_FLOOR(all[first].hook->prologue->address);
        while (end < sites->len && PAGE_FLOOR(all[end].hook->prologue->address) == page)
            end++;
        apply_in_page(tracee, range, all + first, end - first, resume_points, patches);
    }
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
