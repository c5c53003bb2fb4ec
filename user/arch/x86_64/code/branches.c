#include "code/branches.h"

#include <string.h>

#define CALL 0xe8
#define JUMP 0xe9
#define ESCAPE 0x0f
#define CONDITIONAL_JUMP 0x80 /* after ESCAPE; the low four bits are the condition */

struct branch_search branch_search_begin(const struct elf_file *file, uint64_t address,
                                         uint64_t size)
{
    size_t available = 0;
    const uint8_t *bytes = elf_file_bytes(file, address, &available);
    return (struct branch_search){bytes, address, bytes ? MIN(size, available) : 0, 0};
}

bool branch_search_next(struct branch_search *search, struct branch *branch)
{
    const uint8_t *bytes = search->bytes;
    int32_t displacement;
    for (size_t at = search->position; at + sizeof displacement < search->size; at++) {
        if (bytes[at] != CALL && bytes[at] != JUMP &&
            !(at && bytes[at - 1] == ESCAPE && (bytes[at] & 0xf0) == CONDITIONAL_JUMP))
            continue;
        search->position = at + 1;
        memcpy(&displacement, bytes + at + 1, sizeof displacement);
        *branch = (struct branch){search->address + at + 1 + sizeof displacement + displacement,
                                  bytes[at] == CALL};
        return true;
    }
    return false;
}
