/* A real recording in miniature, for `doctor`. */
#pragma once

#include "base/error.h"

/*
 * Attaches that engine, at default settings, to a child that allocates one block, and fails with
 * the cause unless the block is recorded with its size and the child ends well. Stores nothing.
 * It forks, so the caller must not have started a thread: GLib's pools would wait for it forever.
 */
bool trial_recording_run(const char *engine, GError **error);
