/* What the user must know about a recording: said once on stderr, and kept in the session. */
#pragma once

#include "collect/pipeline/recording.h"

struct notes;

struct notes *notes_new(struct recording *recording);
void notes_free(struct notes *notes);

/* `image` may be 0. */
G_GNUC_PRINTF(4, 5)
void notes_add(struct notes *notes, enum note_kind kind, uint32_t image, const char *format, ...);
