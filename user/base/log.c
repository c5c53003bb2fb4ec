#include "base/log.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_LINE "\r\033[K"
#define FIRST_PROGRESS_US 500000
#define NEXT_PROGRESS_US 100000
#define MAX_HELD_BYTES 65536

static enum log_level min_level;

/* These are guarded by stderr's own lock. */
static GAsyncQueue *diverted;
static bool progress_shown;
static gint64 progress_due;
static GString *held; /* NULL while messages wait for stderr */

/* Then a write of PIPE_BUF bytes does not wait. O_NONBLOCK would be the program's too. */
static bool has_room(void)
{
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) > 0;
}

static void put(const char *text)
{
    if (!held) {
        fputs(text, stderr);
        return;
    }
    if (held->len < MAX_HELD_BYTES)
        g_string_append(held, text);
    while (held->len && has_room()) {
        size_t length = MIN(held->len, PIPE_BUF);
        fwrite(held->str, 1, length, stderr);
        g_string_erase(held, 0, (gssize)length);
    }
}

/* Frees `message`. */
static void print(const char *prefix, char *message, const char *suffix)
{
    g_autofree char *printable = text_printable(message);
    g_free(message);
    flockfile(stderr);
    if (diverted) {
        g_async_queue_push(diverted, g_strconcat("memtrace: ", prefix, printable, NULL));
    } else {
        g_autofree char *line = g_strconcat(progress_shown ? ERASE_LINE : "", "memtrace: ", prefix,
                                            printable, suffix, NULL);
        put(line);
    }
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
        if (!diverted && min_level <= LOG_LEVEL_INFO && isatty(STDERR_FILENO) && has_room())
            print("", FORMAT_ARGUMENTS(format), "");
    }
    funlockfile(stderr);
}

void log_progress_end(void)
{
    flockfile(stderr);
    if (progress_shown)
        put(ERASE_LINE);
    progress_shown = false;
    progress_due = 0;
    funlockfile(stderr);
}

void log_set_waiting(bool waits)
{
    flockfile(stderr);
    if (waits && held) {
        g_autoptr(GString) rest = g_steal_pointer(&held);
        put(rest->str);
    } else if (!waits && !held) {
        held = g_string_new(NULL);
    }
    funlockfile(stderr);
}

void log_from_signal_handler(const char *const *parts)
{
    char line[256];
    char *end = stpcpy(stpcpy(line, progress_shown ? ERASE_LINE : ""), "memtrace: ");
    for (; *parts; parts++)
        end = mempcpy(end, *parts, strnlen(*parts, line + sizeof line - 1 - end));
    *end++ = '\n';
    G_GNUC_UNUSED bool is_written = has_room() && write(STDERR_FILENO, line, end - line) > 0;
}

void log_divert(GAsyncQueue *lines)
{
    log_progress_end();
    flockfile(stderr);
    diverted = lines;
    funlockfile(stderr);
}
