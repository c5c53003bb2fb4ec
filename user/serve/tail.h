/* A replay of a session that is being recorded. One thread advances it, and others read it. */
#pragma once

#include "analyzers/usage/at_peak.h"
#include "base/error.h"

struct tail;

struct tail_state {
    struct replay *replay;
    struct peaks *at_peak;
    GArray *memory;   /* by image: its latest struct process_memory_record */
    uint64_t version; /* changes with each tail_advance() */
};

/* `session` is borrowed. A tail lasts as long as the process. */
struct tail *tail_open(const char *session, GError **error);
/* Reads what has been recorded since the last call. Fails if the session is damaged. */
bool tail_advance(struct tail *tail, GError **error);

/* The state stands still until it is unlocked. */
const struct tail_state *tail_lock(struct tail *tail);
void tail_unlock(struct tail *tail);
