/* How the collector calls a debugger, which answers through debug_control.h. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct debug_control;

enum signal_action {
    SIGNAL_PASSED, /* to the supervisor, which drops memtrace's own */
    SIGNAL_DROPPED,
    /* After these two the thread stays where it is, and `control` is called before any other is
     * served. */
    SIGNAL_PASSED_AT_STOP,
    SIGNAL_POSTPONED, /* it is asked about again */
};

struct debugger_ops {
    /* After anything has happened. No stopped thread goes on until it returns. */
    void (*control)(void *state, struct debug_control *debug_control, bool is_interrupted);
    /* There is a new thread, process or library, and none of its code has run. */
    void (*changed)(void *state, struct debug_control *debug_control);
    enum signal_action (*signalled)(void *state, uint32_t image, pid_t tid,
                                    const siginfo_t *signal);
    void *state;
    bool takes_interrupts; /* SIGINT is for `control`, and neither ends the run nor is passed on */
    struct module_cache *modules; /* for the collector to use, so that each file is read once */
};
