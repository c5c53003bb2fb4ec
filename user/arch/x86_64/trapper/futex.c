/* system_futex(), for the trapper, which has no chain of frames that leads to a hook. */
#include "target/recorder/system.h"

long system_futex(uint64_t word, uint64_t operation, uint64_t value, uint64_t timeout)
{
    return system_call6(__NR_futex, word, operation, value, timeout, 0, 0);
}
