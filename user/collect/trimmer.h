/*
 * Under --keep, has the session trimmed whenever a segment is full. A child process does that from
 * the files alone, so the recording never waits for it, and its memory is given back each time.
 */
#pragma once

#include "collect/ledgers/notes.h"

/* The child's output is this and the least size of the session; or else why it failed. */
#define TRIMMED "needs "

struct trimmer;

/* NULL for a session that has no segments. The other functions take that too. */
struct trimmer *trimmer_new(const struct session_writer *writer, struct keep keep);
/* Never waits. False once trimming has failed so often that the recording must stop. */
bool trimmer_tick(struct trimmer *trimmer, struct notes *notes);
/* Once the session is closed: trims it a last time, and waits for that. */
void trimmer_finish(struct trimmer *trimmer);
