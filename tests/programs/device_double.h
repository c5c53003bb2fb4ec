/* For doubles of a runtime: addresses with nothing behind them, and calls that only succeed. */
#pragma once

#include "truth.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DEVICE_BYTES (1024 * MIB)
#define REFUSED 2
#define DOES(result, name, ...)                \
    SITE DOUBLE_STATUS name(__VA_ARGS__)       \
    {                                          \
        return (DOUBLE_STATUS)pass_on(result); \
    }
#define DOES_NOTHING(name, ...) DOES(0, name, __VA_ARGS__)

/* Gives each function a body with room for a hook. */
static SITE int pass_on(int status)
{
    return status;
}

/* `first` keeps the addresses of one library apart from those of another. */
static inline int take_from(uint64_t first, void *out, size_t size)
{
    static uint64_t taken;
    if (size > DEVICE_BYTES)
        return REFUSED;
    first += __atomic_fetch_add(&taken, (size + DEVICE_PAGE) / DEVICE_PAGE * DEVICE_PAGE,
                                __ATOMIC_RELAXED);
    memcpy(out, &first, sizeof first);
    return 0;
}
