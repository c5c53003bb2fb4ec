#include "import/import.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "import/msmemscope.h"

/* Times that are rounded to more than this are as good as lost. */
#define MAX_TIME_GRAIN NS_PER_MS

static const char *const CONSEQUENCES[FLAW_COUNT] = {
    [FLAW_STRAY_ROW] = "Rows that hold no event are left out.",
    [FLAW_ADDRESS] = "The addresses in the column Attr are used instead.",
    [FLAW_NAME] = "The name is lost.",
    [FLAW_TIME] = "Times are that much less exact, and ID orders equal ones.",
};

struct import {
    const char *path;
    struct event_list *list;
    struct session_writer *session;
    bool is_own; /* memtrace wrote it */
};

G_GNUC_PRINTF(3, 4)
static void add_note(const struct import *import, enum note_kind kind, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    log_warning("%s: %s", import->path, text);
    session_writer_append(import->session, &(struct record){RECORD_NOTE, .note = {kind, 0, text}});
}

static bool has_lost_times(const struct event_list *list)
{
    return list->time_grain > MAX_TIME_GRAIN;
}

static void note_flaws(const struct import *import)
{
    const struct event_list *list = import->list;
    for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
        if (flaw == FLAW_TIME && has_lost_times(list))
            add_note(
                import, NOTE_GAP,
                "In %s. Events are ordered by ID, so each process's bytes are right, but times, "
                "rates and the joint peak of several processes are not.",
                list->flaws[flaw]);
        else if (list->flaws[flaw])
            add_note(import, NOTE_REMARK, "In %s. %s", list->flaws[flaw], CONSEQUENCES[flaw]);
    }
    if (list->cut_row)
        add_note(import, NOTE_GAP, "The file stops within row %u, so events are missing.",
                 list->cut_row);
}

/* Older files of msMemScope count microseconds since 1970, under the same title. */
static void scale_microseconds(const struct import *import)
{
    struct event_list *list = import->list;
    bool any = false;
    for (guint i = 0; i < list->events->len; i++) {
        uint64_t *time = &event_at(list, i)->record.time;
        if (*time >= EPOCH_TIMES_START / NS_PER_US && *time < UINT64_MAX / NS_PER_US) {
            *time *= NS_PER_US;
            any = true;
        }
    }
    if (!any)
        return;
    list->time_grain = MIN(list->time_grain, UINT64_MAX / NS_PER_US) * NS_PER_US;
    log_info("%s: its timestamps are read as microseconds, as they count from 1970", import->path);
}

/* msMemScope's processes may each count for themselves. */
static int by_id(const void *left, const void *right)
{
    const struct imported_event *a = left, *b = right;
    return COMPARE(a->id, b->id) ?: COMPARE(a->pid, b->pid);
}

static int by_time(const void *left, const void *right)
{
    const struct imported_event *a = left, *b = right;
    return COMPARE(a->record.time, b->record.time) ?: by_id(a, b);
}

/* Returns the time that they then count from. */
static uint64_t sort_events(const struct import *import)
{
    struct event_list *list = import->list;
    bool lost = has_lost_times(list);
    g_array_sort(list->events, import->is_own || lost ? by_id : by_time);
    uint64_t start = import->is_own ? 0 : UINT64_MAX, latest = 0;
    for (guint i = 0; i < list->events->len; i++)
        if (!(lost && event_at(list, i)->time_is_rounded))
            start = MIN(start, event_at(list, i)->record.time);
    for (guint i = 0; i < list->events->len; i++) {
        struct imported_event *event = event_at(list, i);
        if (!(lost && event->time_is_rounded))
            latest = MAX(latest, event->record.time - start);
        event->record.time = latest;
    }
    return start == UINT64_MAX ? 0 : start;
}

/* memtrace numbers its rows without a gap, up to one that says that the recording ended. */
static bool check_own_ids(const struct import *import, GError **error)
{
    const struct event_list *list = import->list;
    uint64_t first_missing = 0;
    for (guint i = 0; i < list->events->len; i++) {
        const struct imported_event *event = event_at(list, i);
        if (i && event->id == event[-1].id)
            return failure(error,
                           "%s: rows %u and %u have the same ID, %" PRIu64 "; remove the "
                           "copy, or give each recording a file of its own",
                           import->path, MIN(event[-1].row, event->row),
                           MAX(event[-1].row, event->row), event->id);
        if (!first_missing && event->id > i + 1)
            first_missing = i + 1;
    }
    const struct imported_event *last = event_at(list, list->events->len - 1);
    if (first_missing)
        add_note(import, NOTE_GAP, "Rows have been removed, the first of them with ID %" PRIu64 ".",
                 first_missing);
    if (last->record.kind != RECORD_END && !list->cut_row)
        add_note(import, NOTE_GAP,
                 "No STOP_TRACE follows ID %" PRIu64 ": the recording or the file was cut short.",
                 last->id);
    return true;
}

static bool write_events(struct import *import, GError **error)
{
    const struct event_list *list = import->list;
    bool has_process = false;
    for (guint i = 0; i < list->events->len; i++) {
        enum record_kind kind = event_at(list, i)->record.kind;
        import->is_own |= kind == RECORD_INFO || kind == RECORD_IMAGE_START;
        has_process |= event_at(list, i)->pid != 0;
    }
    if (!has_process)
        return failure(error, "%s has a header, but no event of any process", import->path);
    if (!import->is_own)
        scale_microseconds(import);
    uint64_t start = sort_events(import);
    if (import->is_own && !check_own_ids(import, error))
        return false;
    note_flaws(import);

    OWNED(event_writer) *writer = event_writer_new(import->session);
    if (!import->is_own)
        msmemscope_write(list, start, import->session, writer);
    for (guint i = 0; import->is_own && i < list->events->len; i++)
        event_writer_put(writer, event_at(list, i));
    uint64_t end = event_at(list, list->events->len - 1)->record.time;
    session_writer_append(import->session, &(struct record){.kind = RECORD_END, .time = end});
    return session_writer_flush(import->session, error);
}

static bool convert(const char *path, int file, GError **error)
{
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return failure_errno(error, "cannot convert %s", path);
    OWNED(session_writer) *session = session_writer_adopt(copy, "memory");
    OWNED(stack_reader) *stacks = stack_reader_new(session);
    OWNED(event_list) *list = event_list_read(path, stacks, error);
    return list && write_events(&(struct import){path, list, session, false}, error);
}

struct session_reader *events_import(const char *path, GError **error)
{
    /* A report reads its input twice to find marks, and once more for a job's ranks. */
    static char *converted_path;
    static int converted = -1;
    if (g_strcmp0(path, converted_path) != 0) {
        g_clear_pointer(&converted_path, g_free);
        close_fd(&converted);
        converted = memfd_create("events", MFD_CLOEXEC);
        if (!convert(path, converted, error))
            return NULL;
        converted_path = g_strdup(path);
    }
    return session_reader_adopt(fcntl(converted, F_DUPFD_CLOEXEC, 0), path, error);
}
