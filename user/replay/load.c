#include "replay/load.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/units.h"
#include "session/reader.h"

#define BATCH_RECORDS 128
#define BATCHES_PER_PROGRESS 512

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* By its own account, as copying a session or reporting on it changes the folder's times. */
static uint64_t start_time(const char *session)
{
    OWNED(session_reader) *reader = session_reader_open(session, NULL);
    for (const struct record *record; reader && (record = session_reader_next(reader));) {
        if (record->kind == RECORD_INFO && !strcmp(record->info.key, INFO_START_TIME))
            return g_ascii_strtoull(record->info.value, NULL, 10);
        if (record->kind == RECORD_ALLOCATION)
            break;
    }
    struct stat status;
    return stat(session, &status) == 0 ? status.st_mtime * NS_PER_SECOND : 0;
}

static char *newest_session(const char *folder, DIR *entries, unsigned *count)
{
    char *newest = NULL;
    uint64_t latest = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (!strcmp(entry->d_name, "..") || !session_exists(path))
            continue;
        uint64_t start = start_time(path);
        if (!newest || start > latest || (start == latest && strcmp(path, newest) > 0)) {
            g_free(newest);
            newest = g_steal_pointer(&path);
            latest = start;
        }
        ++*count;
    }
    return newest;
}

char *session_choose(const char *input, GError **error)
{
    if (session_exists(input))
        return g_strdup(input);
    g_autoptr(DIR) entries = opendir(input);
    if (!entries) {
        error_set(error, errno, "cannot open %s: %s; %s", input, g_strerror(errno),
                  errno == EACCES ? "a session can be read only by the user who recorded it"
                                  : "give the folder that 'memtrace collect' named at its end");
        return NULL;
    }
    unsigned count = 0;
    char *newest = newest_session(input, entries, &count);
    if (!newest)
        error_set(error, 0,
                  "%s is not a session and holds none that you can read; record one with "
                  "'memtrace collect -o %s APP'",
                  input, input);
    else if (count > 1)
        log_info("using %s, the newest of %u sessions", newest, count);
    else
        log_info("using %s", newest);
    return newest;
}

bool replay_load(struct replay *replay, const char *session, GError **error)
{
    return replay_load_window(replay, session, &WINDOW_OF_TIMES(replay->window), error);
}

bool replay_load_window(struct replay *replay, const char *session,
                        const struct mark_window *window, GError **error)
{
    OWNED(session_reader) *reader = session_reader_open(session, error);
    if (!reader)
        return false;
    struct record batch[BATCH_RECORDS];
    bool has_marks = window->first_record || window->last_record != UINT64_MAX;
    uint64_t place = 0;
    for (size_t count, batches = 1; (count = session_reader_read(reader, batch, BATCH_RECORDS));) {
        for (size_t i = 0; has_marks && i < count; i++)
            mark_window_adjust(window, &batch[i], place++);
        replay_feed_all(replay, batch, count);
        if (batches++ % BATCHES_PER_PROGRESS == 0)
            log_progress("reading the session: %.0f%%", 100 * session_reader_progress(reader));
    }

    const char *detail = NULL;
    enum session_state state = session_reader_state(reader, &detail);
    if (replay->catalog.images->len == 1)
        return failure(error, "%s has no process to report on; record it again. %s", session,
                       detail ? detail : "");
    if (state == SESSION_WHOLE)
        return true;
    detail = detail ? detail : "The session ends early.";
    catalog_add_note(&replay->catalog, NOTE_GAP, detail);
    log_warning("%s: %s", session, detail);
    return true;
}
