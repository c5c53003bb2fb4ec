/* One-line messages and progress, on stderr alone. Control characters are spelt out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

/* Leaves out the messages below `level`. Call it before any thread starts. */
void log_set_level(enum log_level level);

G_GNUC_PRINTF(1, 2) void log_info(const char *format, ...);
G_GNUC_PRINTF(1, 2) void log_warning(const char *format, ...);
G_GNUC_PRINTF(1, 2) void log_error(const char *format, ...);

/*
 * Redraws a status line when stderr is a terminal and the work has taken half a second, at most
 * ten times a second. The next message or log_progress_end() erases it.
 */
G_GNUC_PRINTF(1, 2) void log_progress(const char *format, ...);
void log_progress_end(void);

/*
 * While this is off, a message that stderr has no room for is held until the next one that it has
 * room for, or until this is on again. Past 64 KiB of them, messages are dropped.
 */
void log_set_waiting(bool waits);

/* Writes the parts, which end in NULL, as one message; or nothing if stderr has no room. */
void log_from_signal_handler(const char *const *parts);

/*
 * From now on messages are pushed on `lines`, to be freed by whoever takes them, and there is no
 * progress; so nobody waits for stderr. NULL ends that.
 */
void log_divert(GAsyncQueue *lines);
