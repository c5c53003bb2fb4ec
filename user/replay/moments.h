/* Two moments of one session, as the user names them. */
#pragma once

#include "replay/mark_window.h"

/* Whether the text would be looked up among the marks and the names of snapshots. */
bool moment_is_name(const char *text);

/*
 * Each text is seconds, what mark_window_find() knows, or "snapshot:N" for the time of the first
 * heap snapshot that is the Nth of its process. NULL stands for the start and for the end. Each of
 * the two windows runs from the start of the session to its moment.
 */
bool moments_find(const char *session, const char *from, const char *to,
                  struct mark_window windows[static 2], GError **error);
