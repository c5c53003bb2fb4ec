/* A pool that keeps a segment of device memory which nobody uses. */
#include "../truth.h"

int cuMemAlloc_v2(uint64_t *address, size_t size);
void pool_reserve(size_t size);

uint64_t *pool_segment;

SITE void pool_reserve(size_t size)
{
    pool_segment = malloc(sizeof *pool_segment);
    MUST(cuMemAlloc_v2(pool_segment, size) == 0);
}
