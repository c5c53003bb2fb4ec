/*
 * Allocates again and again from stacks that differ only in their return addresses, in random
 * order. A block's size spells out its stack. Most shrink under the threshold in place before they
 * go.
 */
#include "truth.h"

enum {
    DEPTH = 8,
    ROUNDS = 400000,
    BASE = 2048,
    SMALL = 16,
};

SITE static void release(void *block, size_t size)
{
    free(size % 3 ? keep(realloc(block, SMALL)) : block);
}

typedef void branch(unsigned path, int depth, size_t size);
static branch *const BRANCHES[2];

#define BRANCH(name)                                             \
    SITE static void name(unsigned path, int depth, size_t size) \
    {                                                            \
        if (depth)                                               \
            BRANCHES[path % 2](path / 2, depth - 1, size);       \
        else                                                     \
            release(keep(malloc(size)), size);                   \
    }

BRANCH(zero)
BRANCH(one)

static branch *const BRANCHES[2] = {zero, one};

int main(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        /* A few are frequent, and all together are more than the recorder keeps. */
        unsigned path = random() % (round % 2 ? 8 : 1 << DEPTH);
        BRANCHES[path % 2](path / 2, DEPTH - 1, BASE + path);
    }
    return 0;
}
