// Prints the truth of the pool's blocks, not of the heap's.
#include <new>

#include "pool.h"
#include "truth.h"

static SITE void returned()
{
    void *first = ALLOCATED(pool_take("test", 10), 10);
    ALLOCATED(pool_take("test", 5000), 5000);
    pool_give("test", releasing(first));
}

static SITE void out_pointer()
{
    void *block = nullptr;
    for (size_t size = 700; size < 3000; size += 700) {
        pool_take_into(&block, size);
        ALLOCATED(block, size);
    }
    pool_give("test", releasing(block));
}

static SITE void exhausted()
{
    int refusals = 0;
    while (refusals < 1000) {
        try {
            MUST(!pool_take("test", 2 * MIB));
        } catch (const std::bad_alloc &) {
            refusals++;
        }
    }
}

SCENARIOS(SCENARIO(returned), SCENARIO(out_pointer), SCENARIO(exhausted))
