/* For process/hardware_step.c, which has nothing to do here: HARDWARE_STEP_BYTES is 0. */
#pragma once

#include "thread/registers.h"

#define STEP_PENDING_FLAG 0

static inline bool thread_step_in_place(__attribute__((unused)) pid_t tid,
                                        __attribute__((unused)) int signal)
{
    return false;
}

static inline bool is_exclusive_store(__attribute__((unused)) uint32_t instruction)
{
    return false;
}

static inline int64_t offset_after_store(__attribute__((unused)) const uint32_t *code,
                                         __attribute__((unused)) size_t count)
{
    return 0;
}
