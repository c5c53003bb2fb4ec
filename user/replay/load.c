#include "replay/load.h"

#include <string.h>

#include "base/log.h"
#include "import/import.h"
#include "replay/batch.h"
#include "replay/run.h"
#include "session/read_ahead.h"

#define BATCHES_PER_PROGRESS 32

char *session_choose(const char *input, GError **error)
{
    g_auto(GStrv) run = run_choose(input, error);
    return run ? g_strdup(run[0]) : NULL;
}

struct session_reader *replay_open(const char *session, GError **error)
{
    if (g_file_test(session, G_FILE_TEST_IS_REGULAR))
        return events_import(session, error);
    struct session_reader *reader = session_reader_open(session, error);
    if (reader)
        session_reader_catch_up(reader);
    return reader;
}

char *replay_result_path(const char *session, const char *name)
{
    if (!g_file_test(session, G_FILE_TEST_IS_REGULAR))
        return g_build_filename(session, name, NULL);
    const char *dot = strrchr(session, '.');
    size_t stem =
        dot && !g_ascii_strcasecmp(dot, ".csv") ? (size_t)(dot - session) : strlen(session);
    return g_strdup_printf("%.*s.%s", (int)stem, session, name);
}

static void adjust_times(const struct mark_window *window, struct record_batch *batch,
                         struct record_place *place)
{
    struct record *other = batch->others;
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t *time = &batch->packed[i].time;
        *time = mark_window_time(window, place, *time);
        if (batch->packed[i].kind == PACKED_OTHER)
            other++->time = *time;
    }
}

bool replay_load(struct replay *replay, const char *session, GError **error)
{
    return replay_load_window(replay, session, &WINDOW_OF_TIMES(replay->window), error);
}

bool replay_load_window(struct replay *replay, const char *session,
                        const struct mark_window *window, GError **error)
{
    OWNED(session_reader) *reader = replay_open(session, error);
    return reader && replay_read(replay, reader, session, window, error);
}

bool replay_read(struct replay *replay, struct session_reader *reader, const char *session,
                 const struct mark_window *window, GError **error)
{
    bool has_marks = window->first_record || window->last_record != UINT64_MAX;
    struct record_place place = {0};
    struct read_ahead *ahead = read_ahead_start(reader);
    size_t batches = 0;
    for (struct record_batch *batch; (batch = read_ahead_next(ahead));) {
        if (has_marks)
            adjust_times(window, batch, &place);
        replay_feed_packed(replay, batch);
        if (++batches % BATCHES_PER_PROGRESS == 0)
            log_progress("reading the session: %.0f%%", 100 * batch->progress);
    }

    const char *detail = NULL;
    enum session_state state = session_reader_state(reader, &detail);
    if (replay->catalog.images->len == 1)
        return failure(error, "%s has no process to report on; record it again. %s", session,
                       detail ?: "");
    if (!window_check_kept(window->times, &replay->catalog.checkpoint, error))
        return false;
    if (state == SESSION_WHOLE)
        return true;
    replay->is_running = state == SESSION_RUNNING;
    replay->ended |= replay->is_running;
    struct note_record note = {replay->is_running ? NOTE_REMARK : NOTE_GAP, 0,
                               detail ?: "The session ends early."};
    catalog_feed(&replay->catalog, &(struct record){RECORD_NOTE, .note = note});
    if (replay->is_running)
        log_info("%s: %s", session, note.text);
    else
        log_warning("%s: %s", session, note.text);
    return true;
}
