/* What the collector has written before the recorder's code. */
#pragma once

#include "abi/recorder_memory.h"

extern const char recorder_start[] __attribute__((visibility("hidden")));

static inline const volatile struct recorder_link *control_link(void)
{
    return (const struct recorder_link *)((uintptr_t)recorder_start - sizeof(struct recorder_link));
}
