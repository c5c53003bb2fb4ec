/* Keeps a session within its --keep, by replacing its oldest segments with a checkpoint. */
#pragma once

#include "base/error.h"
#include "session/segments.h"

/*
 * For one process at a time. `*needed` is the least size that the session can
 * have, which is above `keep.size` if the live blocks alone take too much.
 */
bool session_trim(const char *session, struct keep keep, uint64_t *needed, GError **error);
