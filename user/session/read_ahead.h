/* Decodes a session on a thread of its own, a few batches ahead of their use. */
#pragma once

#include "session/reader.h"

struct record_batch {
    struct packed_record *packed;
    size_t count;
    struct record *others; /* one for each PACKED_OTHER, in order */
    double progress;       /* see session_reader_progress() */
    GPtrArray *texts;
};

struct read_ahead;

/* The reader is the thread's until the last batch has been taken. */
struct read_ahead *read_ahead_start(struct session_reader *reader);
/* The batch lasts until the next call. After the last one it frees `ahead`, and returns NULL. */
struct record_batch *read_ahead_next(struct read_ahead *ahead);
