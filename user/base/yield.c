#include "base/yield.h"

#include <sched.h>

#include "base/units.h"

#define SLOW_YIELD NS_PER_MS
/* So that slow yields take at most 1 part in this many of the time. */
#define SLOW_SHARE 10
/* The thread may instead have been suspended. */
#define LONGEST_PAUSE (100 * NS_PER_MS)

bool yield_if_cheap(void)
{
    static _Thread_local uint64_t next_try;
    uint64_t start = monotonic_ns();
    if (start < next_try)
        return false;
    sched_yield();
    uint64_t taken = monotonic_ns() - start;
    if (taken > SLOW_YIELD)
        next_try = start + taken + MIN(taken * SLOW_SHARE, LONGEST_PAUSE);
    return true;
}
