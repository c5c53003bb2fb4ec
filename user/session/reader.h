/* Streams the records of a session, which may be damaged, cut short or still being written. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "session/packed.h"
#include "session/segments.h"

struct session_reader;

enum session_state {
    SESSION_WHOLE,   /* it ends with RECORD_END */
    SESSION_CUT,     /* it stops early: killed, out of space, or its collector is out of reach */
    SESSION_DAMAGED, /* a chunk fails its checksum or makes no sense */
    SESSION_RUNNING, /* it has no end yet, but has all up to the last session_reader_catch_up() */
};

/* Whether the folder `path` holds a session, sound or not. */
bool session_exists(const char *path);

/* Fails on what is no session, or one of a newer format. `path` is the session's folder. */
struct session_reader *session_reader_open(const char *path, GError **error);
/* The same for a file of records, which it then owns; or for -1 and errno. */
struct session_reader *session_reader_adopt(int file, const char *path, GError **error);
void session_reader_free(struct session_reader *reader);
DEFINE_OWNED(session_reader, session_reader_free)

/*
 * The next record, valid until the next call; NULL after the last sound one. Records keep the
 * rules of record.h on ids, enums and time, so ids can index arrays unchecked.
 */
const struct record *session_reader_next(struct session_reader *reader);
/*
 * Up to `most` records at once. Returns how many, which is 0 only at the end. Only the last can be
 * PACKED_OTHER, and then it is in `other`, whose texts are valid until the next call.
 */
size_t session_reader_read_packed(struct session_reader *reader, struct packed_record *packed,
                                  size_t most, struct record *other);
/*
 * If a collector is recording the session, has it write all that has happened so far, and returns
 * true. Either way, a pass that reached the end of the file can then go on.
 */
bool session_reader_catch_up(struct session_reader *reader);
/* Whether its oldest events are no longer kept. Opened again, it would have less to read. */
bool session_reader_is_outdated(const struct session_reader *reader);
/* Starts again, and stops where the first whole pass did even if the file has grown. Not for a
 * reader that follows a session. */
void session_reader_rewind(struct session_reader *reader);

/* After the last record: why it was the last, and for the user a sentence on that (or NULL). */
enum session_state session_reader_state(const struct session_reader *reader, const char **detail);
/* The share of the file read so far, from 0 to 1. */
double session_reader_progress(const struct session_reader *reader);

/* The rest is for making a checkpoint. These are struct segment_file. */
const GArray *session_reader_segments(const struct session_reader *reader);
/* The pass is to end where the one at `index` begins. */
void session_reader_end_before(struct session_reader *reader, guint index);
/* After the last record: see id_map_list(). */
GArray *session_reader_ids_in_use(struct session_reader *reader, enum id_space space);
