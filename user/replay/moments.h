/* Two moments of one session, as the user names them with --from and --to. */
#pragma once

#include "replay/mark_window.h"

#define MOMENT_HELP "seconds, a mark, a snapshot's name or snapshot:N"

/* Whether the text would be looked up among the marks and the names of snapshots. */
bool moment_is_name(const char *text);
/* Finds what is wrong with the two without a session. */
bool moments_check(const char *from, const char *to, GError **error);

/*
 * The window between them. Each text is seconds, what mark_window_find() knows, or "snapshot:N" for
 * the time of the first heap snapshot that is the Nth of its process. NULL stands for the start and
 * for the end.
 */
bool moments_find(const char *session, const char *from, const char *to, struct mark_window *window,
                  GError **error);
