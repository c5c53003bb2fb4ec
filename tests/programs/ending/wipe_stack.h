#pragma once

#include "../truth.h"

/* Later frames would otherwise have old pointers in the slots that they leave unwritten. */
static SITE void wipe_stack(void)
{
    char bytes[64 * KIB];
    explicit_bzero(bytes, sizeof bytes);
}
