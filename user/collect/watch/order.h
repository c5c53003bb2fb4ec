/* A watch that the debugger asks for, and is told of. Its writes are recorded as any watch's are.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One write to up to 8 aligned bytes. */
struct seen_write {
    pid_t thread; /* 0 for a change that no thread was seen to make; it has no stack */
    uint64_t address, bytes;
    bool has_values;
    uint64_t old_value, new_value;
    const struct native_stack *stack;
    uint64_t ip;        /* after the instruction */
    bool is_stopped_at; /* the thread is still there */
};

struct watch_order {
    const char *name;
    uint64_t address, size;
    uint64_t block; /* the heap block whose release ends it; or 0 */
    void (*written)(void *state, const struct seen_write *write);
    /* With its block, or else with its image. */
    void (*ended)(void *state, bool is_released);
    void *state; /* which tells it from other orders */
};
