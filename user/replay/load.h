/* From a session on disk to a replay. */
#pragma once

#include "base/error.h"
#include "replay/mark_window.h"
#include "session/reader.h"

/* The first of run_choose() (replay/run.h). Free it. */
char *session_choose(const char *input, GError **error);

/*
 * The records of `session`, up to now if it is still being recorded. Here and below, it may also be
 * a CSV file of events.
 */
struct session_reader *replay_open(const char *session, GError **error);
/* Where a result such as "report.csv" goes: into a session, or beside a file. Free it. */
char *replay_result_path(const char *session, const char *name);

/* Feeds every sound record. A session that ends early gets a note; one with no process fails. */
bool replay_load(struct replay *replay, const char *session, GError **error);
/* The same for a replay that was made with `window`'s times; see also window_check_kept(). */
bool replay_load_window(struct replay *replay, const char *session,
                        const struct mark_window *window, GError **error);
/* The same from a reader that replay_open() gave, which can then be rewound for a second pass. */
bool replay_read(struct replay *replay, struct session_reader *reader, const char *session,
                 const struct mark_window *window, GError **error);
