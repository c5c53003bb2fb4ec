/*
 * NVTX and mstx are headers with no library to probe. Each loads the tool that a variable names,
 * and lets it overwrite tables of function pointers. This is what the two have in common.
 *
 * A tool that was there before is given every call, and its ids and handles are the ones in use.
 * Nothing on a call's path allocates, as that would count as the program's.
 */
#pragma once

#include "target/library/announce.h"

typedef void (*any_function)(void);

struct tool_slot {
    unsigned module, index;
    any_function ours;
    any_function *earlier; /* gets the earlier tool's function, where that has one */
};

#define SLOT(module, index, name)                                          \
    {                                                                      \
        module, index, (any_function)(name), (any_function *)&earlier.name \
    }

/* The earlier tool's result, or `otherwise`. */
#define PASS_ON(name, otherwise, ...) (earlier.name ? earlier.name(__VA_ARGS__) : (otherwise))

struct injection {
    /* NULL if the program's headers have no such slot. */
    any_function *(*find)(void *tables, const struct tool_slot *slot);
    /* Runs the earlier tool's entry point, and returns whether it took part. */
    int (*start_earlier)(void *tables);
    const struct tool_slot *slots;
    size_t count;
};

void inject(const struct injection *injection, void *tables);

/* `symbol` of the tool that `variable` named before the launch, else `preloaded`; or NULL. */
void *earlier_tool(const char *variable, const char *symbol, const char *preloaded);

/* Never 0. */
uint64_t new_range_id(void);
/* The same for the same text, and never 0. */
uint64_t handle_of(const char *text);
