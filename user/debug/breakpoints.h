/* The numbered reasons to stop, and the stops that they have asked for. */
#pragma once

#include "debug/debugger.h"

struct breakpoint {
    unsigned number, hits;
    char *text; /* as `breakpoints` lists it */
    const struct breakpoint_class *class;
    void *state;
    bool is_pending; /* nothing that is loaded has its place */
    bool is_once;
};

struct breakpoint_class {
    const char *name; /* "Breakpoint" */
    void (*remove)(struct debugger *debugger, void *state);
};

/* Gives it the next number. */
struct breakpoint *breakpoint_add(struct debugger *debugger, const struct breakpoint_class *class,
                                  const char *text, void *state);
/* NULL once it is deleted. */
struct breakpoint *breakpoint_find(const struct debugger *debugger, unsigned number);
/* Its stops that are yet to be shown go with it. */
void breakpoint_delete(struct debugger *debugger, struct breakpoint *breakpoint);
void breakpoints_delete_all(struct debugger *debugger);

struct stop {
    unsigned breakpoint; /* or 0 */
    uint32_t image;
    pid_t thread;
    char *text;            /* what has happened */
    uint64_t block, bytes; /* that it concerns, or 0 */
    uint64_t ip;           /* where the thread should be; or 0 */
    /* For a thread that waits in the recorder. */
    bool is_event;
    enum layer layer;
    uint32_t stack;
};

/*
 * Has the program stopped when the debugger next has control; the caller keeps the thread in place
 * till then. Several stops are shown one by one, and nothing runs in between. Takes `text`.
 */
void stop_request(struct debugger *debugger, const struct stop *stop);
void stop_free(struct stop *stop);
DEFINE_OWNED(stop, stop_free)
