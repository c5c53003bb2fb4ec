#include "replay/moments.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "replay/load.h"

#define SNAPSHOT_PREFIX "snapshot:"

static bool find_snapshot(const char *session, const char *text, uint64_t *time, GError **error)
{
    uint64_t number, most = 0;
    OWNED(session_reader) *reader =
        parse_count(text, 1, UINT32_MAX, &number, error) ? replay_open(session, error) : NULL;
    if (!reader)
        return false;
    g_autoptr(GArray) pids = SLOTS_NEW(uint32_t); /* by image */
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (const struct record *record; (record = session_reader_next(reader));) {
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
    return failure(error,
                   "no process in the session has more than %" PRIu64
                   " heap snapshot%s; the report's HEAP SNAPSHOTS lists them",
                   most, most == 1 ? "" : "s");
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

bool moments_find(const char *session, const char *from, const char *to,
                  struct mark_window windows[static 2], GError **error)
{
    struct mark_window between = WINDOW_OF_TIMES(WHOLE_SESSION);
    if (!find_time(session, "--from", &from, &between.times.from, error) ||
        !find_time(session, "--to", &to, &between.times.to, error))
        return false;
    if (between.times.from >= between.times.to)
        return failure(error, "--to must be later than --from");
    if (!mark_window_find(&between, session, from, to, error))
        return false;
    windows[0] =
        (struct mark_window){{0, between.times.from}, 0, from ? between.first_record : UINT64_MAX};
    windows[1] = (struct mark_window){{0, between.times.to}, 0, between.last_record};
    return true;
}
