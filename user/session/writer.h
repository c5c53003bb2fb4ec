/* Writes a session. One thread at a time may use a writer. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "session/segments.h"

#define SESSION_CUT_NOTE "Recording stopped early, at the --max-session-size of %s."

struct session_writer;

/* Told of each record that the session takes, on the writing thread. */
struct record_tap {
    void (*record)(void *state, const struct record *record); /* which lasts for the call */
    void (*publish)(void *state);                             /* see session_writer_publish() */
    void *state;
};

/*
 * Makes `parent` if need be, and in it a new folder memtrace-APP-DATE_TIME, never over another.
 * Under sudo all of that belongs to the sudo user. `size_limit` bounds the file; 0 is no limit.
 */
struct session_writer *session_writer_create(const char *parent, const char *application,
                                             uint64_t size_limit, GError **error);
/* The same for a session of segments. Something else must remove the old ones. */
struct session_writer *session_writer_create_segmented(const char *parent, const char *application,
                                                       struct keep keep, GError **error);
/* Writes into the empty `file`, which it then owns. `name` is for messages. */
struct session_writer *session_writer_adopt(int file, const char *name);
/* Stores nothing, and has no path: its records reach the tap alone. */
struct session_writer *session_writer_unstored(void);
const char *session_writer_path(const struct session_writer *writer);
/* Its descriptor, to tell which file it is. */
int session_writer_file(const struct session_writer *writer);
/* The number of the segment that is being written, from 1; or 0. Any thread may ask. */
uint32_t session_writer_segment(const struct session_writer *writer);
/* Before the first record. */
void session_writer_set_tap(struct session_writer *writer, struct record_tap tap);

/*
 * Buffers a record, writing a chunk when one is full. After a failed write it does nothing.
 * Strings are cut at the limits of format.h. A plain allocation's duration reads back in whole
 * microseconds, with the remainder carried to its ledger's next one: only sums are meaningful.
 */
void session_writer_append(struct session_writer *writer, const struct record *record);
/* The same for the two commonest kinds, with no struct record to fill in. */
void session_writer_allocation(struct session_writer *writer, uint64_t time,
                               const struct allocation_record *block);
void session_writer_release(struct session_writer *writer, uint64_t time,
                            const struct release_record *release);
/* Asks the tap, if there is one, to hold back none of the records so far. */
void session_writer_publish(struct session_writer *writer);
/* Writes what is buffered, so that readers see it. False once any write has failed. */
bool session_writer_flush(struct session_writer *writer, GError **error);
/* Whether a write has failed; session_writer_flush() tells why. */
bool session_writer_failed(const struct session_writer *writer);
/*
 * True once the size limit is near. The program's events are dropped from then on, and the first
 * leaves INFO_SESSION_CUT and a gap note. The room that is left serves the records that name frames
 * and close the session. Symbols that would take the last of it are dropped too.
 */
bool session_writer_full(const struct session_writer *writer);

/* Removes the session, for a run that never began. */
void session_writer_discard(struct session_writer *writer);
/* Does not flush. */
void session_writer_free(struct session_writer *writer);
DEFINE_OWNED(session_writer, session_writer_free)
