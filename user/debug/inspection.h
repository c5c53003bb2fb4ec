/* What the commands that look around have in common. */
#pragma once

#include "debug/debugger.h"
#include "debug/objects.h"
#include "debug/released.h"
#include "replay/call_stacks.h"

struct inspection {
    struct objects *objects;
    struct released *released;
    uint32_t placing_image; /* the one that the placed objects lie in */
    /* What there was when the catalog's frames were last given further names. */
    guint frames_named, paths_used;
    struct kept_snapshot *kept; /* or NULL */
    uint32_t kept_image;
};

/* Before the first record, once `live` and `symbol_paths` exist. It reads LAUNCH_KERNEL_PATH. */
void inspection_begin(struct debugger *debugger);
/* After the last record. */
void inspection_end(struct debugger *debugger);

/* The objects of the stopped process as they are now, or NULL. */
struct objects *inspection_scan(struct debugger *debugger, GError **error);
/* live_replay_lock(), with the names that the user's symbol files add. */
struct replay *inspection_lock(struct debugger *debugger);
/* Of the stopped process. It is reused until inspection_forget(). */
struct snapshot *inspection_snapshot(struct debugger *debugger, GError **error);
/* Before the program runs again, or anybody else may change it. */
void inspection_forget(struct debugger *debugger);

void say_frame(struct debugger *debugger, const char *indent, unsigned number,
               const struct printed_frame *frame);
void say_recorded_stack(struct debugger *debugger, struct call_stacks *stacks, enum layer layer,
                        uint32_t stack);
/* A line for each reason why a live block of these layers, a mask, may be unknown. */
void say_what_is_unrecorded(struct debugger *debugger, const struct replay *replay,
                            unsigned layers);
void say_if_gaps(struct debugger *debugger, const struct replay *replay);
