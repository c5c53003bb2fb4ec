/* For programs that call a runtime whose calls return 0 for success. */
#pragma once

#include "truth.h"

#define OK(call) MUST((call) == 0)
#define FAILS(call) (MUST((call) != 0), note_failure(NULL))
/* `call` puts its block in `made`. The block is the calling function's. */
#define BLOCK(call, size)      \
    ({                         \
        void *made;            \
        OK(call);              \
        ALLOCATED(made, size); \
    })
#define BLOCK_SITE(name, call, size) \
    static SITE char *name(void)     \
    {                                \
        return BLOCK(call, size);    \
    }
