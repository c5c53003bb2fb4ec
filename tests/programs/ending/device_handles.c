/* Keeps one device buffer, loses the handles of others, and has a pool take one. */
#include "wipe_stack.h"

int cuMemAlloc_v2(uint64_t *address, size_t size);
void pool_reserve(size_t size);

uint64_t weights, scratch;

static SITE void keep_buffer(void)
{
    MUST(cuMemAlloc_v2(&weights, 8 * MIB) == 0);
}

static SITE void lose_buffers(void)
{
    for (int i = 0; i < 3; i++)
        MUST(cuMemAlloc_v2(&scratch, 4 * MIB) == 0);
    scratch = 0;
}

int main(void)
{
    lose_buffers();
    pool_reserve(16 * MIB);
    keep_buffer();
    wipe_stack();
}
