/*
 * The calling thread's slot. The gs base points at it: nothing else on Linux uses that register,
 * and it works with any libc and before there is one. A program that does use it is refused.
 */
#pragma once

#include "abi/recorder_memory.h"

typedef volatile struct recorder_thread __seg_gs *slot_pointer;

static inline __attribute__((always_inline)) slot_pointer this_thread(void)
{
    return (slot_pointer)0;
}
