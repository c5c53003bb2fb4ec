/* See collect/engine/ptrace/python_hooks.h. */
#pragma once

#include "target/recorder/system.h"

/*
 * Only a hook in the library that has the pointers may call this, as that shows it to be loaded.
 * The hook does all that the function does, so the swap is right whatever other threads store.
 */
static inline void redirects_renew(const struct redirects *redirects)
{
    for (uint64_t i = 0; i < redirects->count; i++) {
        const struct redirect *redirect = &redirects->of[i];
        if (UNLIKELY(LOAD(*redirect->pointer) == redirect->function))
            __sync_bool_compare_and_swap(redirect->pointer, redirect->function, redirect->hook);
    }
}
