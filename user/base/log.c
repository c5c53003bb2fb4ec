#include "base/log.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"
#define FIRST_PROGRESS_US 500000
#define NEXT_PROGRESS_US 100000

static enum log_level min_level;

/* These are guarded by stderr's own lock. */
static GAsyncQueue *diverted;
static bool progress_shown;
static gint64 progress_due;

/* Frees `message`. */
static void print(const char *prefix, char *message, const char *suffix)
{
    g_autofree char *printable = text_printable(message);
    g_free(message);
    flockfile(stderr);
    if (diverted)
        g_async_queue_push(diverted, g_strconcat("memtrace: ", prefix, printable, NULL));
    else
        fprintf(stderr, "%smemtrace: %s%s%s", progress_shown ? ERASE_LINE : "", prefix, printable,
                suffix);
    progress_shown = !*suffix;
    funlockfile(stderr);
}

void log_set_level(enum log_level level)
{
    min_level = level;
}

void log_info(const char *format, ...)
{
    if (min_level <= LOG_LEVEL_INFO)
        print("", FORMAT_ARGUMENTS(format), "\n");
}

void log_warning(const char *format, ...)
{
    if (min_level <= LOG_LEVEL_WARNING)
        print("warning: ", FORMAT_ARGUMENTS(format), "\n");
}

void log_error(const char *format, ...)
{
    print("error: ", FORMAT_ARGUMENTS(format), "\n");
}

void log_progress(const char *format, ...)
{
    gint64 now = g_get_monotonic_time();
    flockfile(stderr);
    if (!progress_due)
        progress_due = now + FIRST_PROGRESS_US;
    if (now >= progress_due) {
        progress_due = now + NEXT_PROGRESS_US;
        if (!diverted && min_level <= LOG_LEVEL_INFO && isatty(STDERR_FILENO))
            print("", FORMAT_ARGUMENTS(format), "");
    }
    funlockfile(stderr);
}

void log_progress_end(void)
{
    flockfile(stderr);
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
    progress_due = 0;
    funlockfile(stderr);
}

void log_divert(GAsyncQueue *lines)
{
    log_progress_end();
    flockfile(stderr);
    diverted = lines;
    funlockfile(stderr);
}
