#include "collect/engine/ptrace/veneers.h"

#include <string.h>

#include "thread/cave.h"

struct address_span veneers_room(const struct code_range *range)
{
    uint64_t last_page = range->end - PAGE_BYTES, end = range->end - 2 * (uint64_t)MAX_CAVE;
    size_t used;
    if (!HAS_VENEERS || !range->inode ||
        !elf_file_bytes(range->module->file, last_page - range->bias, &used))
        return (struct address_span){0};
    uint64_t start = (last_page + used + VENEER_SIZE - 1) & -VENEER_SIZE;
    return (struct address_span){MIN(start, end), end};
}

/* The offset of the same veneer, or else of the first place that has none; or `size`. */
static size_t find_place(const uint8_t *bytes, size_t size, const uint8_t veneer[VENEER_SIZE])
{
    size_t at = 0;
    while (at < size && !memcmp(bytes + at, veneer, VENEER_SIZE - sizeof(uint64_t)) &&
           memcmp(bytes + at, veneer, VENEER_SIZE) != 0)
        at += VENEER_SIZE;
    return at;
}

bool veneers_provide(const struct tracee *tracee, const struct code_range *range,
                     struct address_span hooked, struct trampoline *codes, unsigned count)
{
    struct address_span room = veneers_room(range);
    size_t size = room.end - room.start;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (!size || room.end - hooked.start >= HOOK_REACH ||
        !tracee_read(tracee, room.start, bytes, size))
        return false;
    for (struct trampoline *code = codes; code < codes + count; code++) {
        if (!code->entry)
            continue;
        uint8_t veneer[VENEER_SIZE];
        veneer_encode(veneer, code->jumped_to);
        size_t at = find_place(bytes, size, veneer);
        if (at == size)
            return false;
        memcpy(bytes + at, veneer, VENEER_SIZE);
        code->jumped_to = room.start + at;
    }
    return tracee_write(tracee, room.start, bytes, size);
}
