/* What the user must know about a recording: said once on stderr, and kept in the session. */
#pragma once

#include "session/writer.h"

/* Joins a kind, for a note that belongs in the report and is not worth a warning. */
#define NOTE_IS_QUIET 0x100

struct notes;

struct notes *notes_new(void);
void notes_free(struct notes *notes);

/* From any thread. `kind` is an enum note_kind, and `image` may be 0. */
G_GNUC_PRINTF(4, 5)
void notes_add(struct notes *notes, unsigned kind, uint32_t image, const char *format, ...);

/* Any note is then written again when it is next added, though not said again. */
void notes_forget(struct notes *notes);

/* How many wait to be written. */
unsigned notes_count_unwritten(struct notes *notes);
/* Writes the oldest `count` of them, whose images the session must know by now. */
void notes_write(struct notes *notes, unsigned count, struct session_writer *writer, uint64_t time);
