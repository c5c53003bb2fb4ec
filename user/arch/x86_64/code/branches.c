#include "code/branches.h"

#include <string.h>

#define CALL 0xe8
#define JUMP 0xe9
#define ESCAPE 0x0f
#define CONDITIONAL_JUMP 0x80 /* after ESCAPE; the low four bits are the condition */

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
