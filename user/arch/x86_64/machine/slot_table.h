/* A thread's gs base points at its slot, so it needs no table to find that. Freestanding. */
#pragma once

#include <stdbool.h>

#define SLOT_NEEDS_INNER_TID false
/* What a process has done if a hook finds no slot. */
#define SLOT_LOSS "took over the gs register, which the recorder uses"

struct slot_table {
    char unused;
};
