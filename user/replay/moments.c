#include "replay/moments.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "replay/load.h"

#define SNAPSHOT_PREFIX "snapshot:"

static bool find_snapshot(const char *session, const char *text, uint64_t *time, GError **error)
{
    uint64_t number, most = 0, first_kept = 0;
    OWNED(session_reader) *reader =
        parse_count(text, 1, UINT32_MAX, &number, error) ? replay_open(session, error) : NULL;
    if (!reader)
        return false;
    g_autoptr(GArray) pids = SLOTS_NEW(uint32_t); /* by image */
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (const struct record *record; (record = session_reader_next(reader));) {
        if (record->kind == RECORD_CHECKPOINT)
            first_kept = record->checkpoint.end_time;
        if (record->kind == RECORD_IMAGE_START)
            *SLOT(pids, uint32_t, record->image_start.id) = record->image_start.pid;
        if (record->kind != RECORD_HEAP_SNAPSHOT ||
            record->heap_snapshot.trigger == SNAPSHOT_INTERIM)
            continue;
        void *pid = GUINT_TO_POINTER(*SLOT(pids, uint32_t, record->heap_snapshot.image));
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, pid)) + 1;
        g_hash_table_insert(counts, pid, GUINT_TO_POINTER(count));
        most = MAX(most, count);
        *time = record->heap_snapshot.time;
        if (count == number)
            return true;
    }
    g_autofree char *kept = window_describe_kept(first_kept);
    return failure(error,
                   "no process in the session has more than %" PRIu64
                   " heap snapshot%s; the report's HEAP SNAPSHOTS lists them%s",
                   most, most == 1 ? "" : "s", kept);
}

bool moment_is_name(const char *text)
{
    return !g_str_has_prefix(text, SNAPSHOT_PREFIX) && !parse_seconds(text, &(uint64_t){0}, NULL);
}

/* It leaves `*text` only if that must be a mark or a name. */
static bool find_time(const char *session, const char *option, const char **text, uint64_t *time,
                      GError **error)
{
    if (*text && g_str_has_prefix(*text, SNAPSHOT_PREFIX)) {
        if (find_snapshot(session, g_steal_pointer(text) + strlen(SNAPSHOT_PREFIX), time, error))
            return true;
        g_prefix_error(error, "%s: ", option);
        return false;
    }
    if (*text && parse_seconds(*text, time, NULL))
        *text = NULL;
    return true;
}

static bool check_order(struct window times, const char *from, const char *to, GError **error)
{
    return times.from < times.to ||
           failure(error, "the window is empty: --to %s must be later than --from %s", to,
                   from ?: "0");
}

bool moments_check(const char *from, const char *to, GError **error)
{
    struct window times = WHOLE_SESSION;
    return !to || !parse_seconds(to, &times.to, NULL) ||
           (from && !parse_seconds(from, &times.from, NULL)) || check_order(times, from, to, error);
}

static bool check_extent(const char *session, const char *from, uint64_t time, GError **error)
{
    OWNED(session_reader) *reader = replay_open(session, error);
    if (!reader)
        return false;
    uint64_t last = 0;
    for (const struct record *record; last < time && (record = session_reader_next(reader));)
        last = record->time;
    return last >= time ||
           failure(error, "--from %s is past the end of %s, which lasts %.3f seconds", from,
                   session, (double)last / NS_PER_SECOND);
}

bool moments_find(const char *session, const char *from, const char *to, struct mark_window *window,
                  GError **error)
{
    const char *from_mark = from, *to_mark = to;
    *window = WINDOW_OF_TIMES(WHOLE_SESSION);
    return find_time(session, "--from", &from_mark, &window->times.from, error) &&
           find_time(session, "--to", &to_mark, &window->times.to, error) &&
           check_order(window->times, from, to, error) &&
           (!window->times.from || check_extent(session, from, window->times.from, error)) &&
           mark_window_find(window, session, from_mark, to_mark, error);
}
