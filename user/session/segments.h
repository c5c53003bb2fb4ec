/*
 * The files of a session that keeps only its newest events. `records` has only a header. Events are
 * in events-N, events-N+1 and so on, and checkpoint-N stands for all before them.
 *
 * A checkpoint gets its name once it is complete, and only then are older files removed. So the
 * highest one and the segments from its number on are a session, whenever memtrace is killed.
 */
#pragma once

#include "base/cleanup.h"
#include "session/record.h"

/* --keep: one of the two is set, or neither. */
struct keep {
    uint64_t size, duration;
};

#define MIN_KEEP_SIZE (UINT64_C(256) << 10)
#define MIN_KEEP_SECONDS 1
/* A segment has this share of what is kept. */
#define SEGMENTS_KEPT 8

/* What a reader needs to begin with a segment, or to see that nothing is missing before it. */
struct segment_start {
    uint64_t time;          /* later than each earlier record's */
    uint64_t previous_size; /* of the segment before */
    struct defined_ids ids;
};

struct segment_file {
    int file;
    uint32_t number;            /* from 1; a checkpoint has that of the segment after it */
    uint64_t first_chunk, size; /* the latter as it was opened */
    bool is_checkpoint;
    struct segment_start start; /* a checkpoint's is that of an empty session */
};

/* Here and below, `folder` is the session's. Returns the file, after its header; or -1 and errno.
 */
int segment_create(int folder, uint32_t number, const struct segment_start *start);

/* An array of struct segment_file, which closes their files. */
GArray *segments_new(void);
/* Opens the checkpoint, if there is one, and then each segment. False with errno. */
bool segments_open(GArray *segments, int folder);
/* Opens those that have been begun since. False if the next is gone, as it was not kept. */
bool segments_extend(GArray *segments, int folder);
/* Whether a newer checkpoint has taken its place. */
bool segment_is_removed(const struct segment_file *segment);

/* These are for one process at a time. Returns an empty file; or -1 and errno. */
int checkpoint_file_begin(int folder);
/* Makes that file the checkpoint, and removes what it stands for. False with errno. */
bool checkpoint_file_commit(int folder, int file, uint32_t number);
/* Removes the files before `number`, and a checkpoint that was not finished. */
void segments_remove_before(int folder, uint32_t number);
