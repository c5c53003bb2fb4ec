#include "session/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "session/chunk.h"
#include "session/compact.h"
#include "session/id_map.h"
#include "session/link.h"
#include "session/sparse.h"

#define LAST_MICROSECOND (UINT64_MAX / NS_PER_US)
#define EVENTS_AHEAD 256

/* All that starts afresh on a rewind. */
struct pass {
    guint segment;
    struct id_map *id_map; /* NULL in a plain session */
    bool maps_ids;         /* a checkpoint has been read */
    bool skips_snapshot;   /* the latest is of an image that is not kept */
    uint64_t chunk_start, chunk_end, chunk_count;
    size_t chunk_records;
    struct cursor columns[COLUMN_COUNT];
    uint64_t microseconds, time_zeros, duration_zeros;
    struct defined_ids ids;
    struct compact_model *model;
    /* Decoded but for their times and durations. Invalid data follows them if `is_damaged`. */
    struct compact_event events[EVENTS_AHEAD];
    size_t next_event, event_count;
    bool is_damaged;
    bool has_ended; /* the latest record is RECORD_END */
    bool over;
};

struct session_reader {
    int file;
    int folder;       /* -1 unless the session has segments */
    GArray *segments; /* or else `file` alone */
    /* Where the first whole pass stopped. */
    guint last_segment;
    uint64_t last_offset;
    bool is_running; /* its collector has answered */
    bool has_dropped_segments;
    enum session_state state;
    char *detail;
    ZSTD_DCtx *zstd;
    struct buffer frame, content;
    GArray *locations;
    struct pass pass;
    struct record record;
};

bool session_exists(const char *path)
{
    g_autofree char *file = g_build_filename(path, SESSION_FILE, NULL);
    return g_file_test(file, G_FILE_TEST_IS_REGULAR);
}

static struct segment_file *segment_at(const struct session_reader *reader, guint index)
{
    return &g_array_index(reader->segments, struct segment_file, index);
}

static bool check_file(const struct session_reader *reader, const char *path, GError **error)
{
    struct stat status;
    if (reader->file < 0 && errno != ENOENT && errno != ENOTDIR)
        return failure_errno(error, "cannot open the session %s", path);
    if (reader->file < 0 || fstat(reader->file, &status) != 0 || !S_ISREG(status.st_mode))
        return failure(error, "%s is not a session; give a folder that 'memtrace collect' made",
                       path);
    return true;
}

static bool open_segments(struct session_reader *reader, const char *path, GError **error)
{
    reader->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return segments_open(reader->segments, reader->folder) ||
           failure(error,
                   "%s was recorded with --keep, and its checkpoint or first file of events cannot "
                   "be read (%s); copy the whole folder again",
                   path, g_strerror(errno));
}

static bool open_plain(struct session_reader *reader, const char *path, GError **error)
{
    struct segment_file whole = {fcntl(reader->file, F_DUPFD_CLOEXEC, 0), 0,
                                 sizeof(struct file_header), lseek(reader->file, 0, SEEK_END),
                                 .start.ids = NO_IDS_DEFINED};
    g_array_append_val(reader->segments, whole);
    return whole.file >= 0 || failure_errno(error, "cannot open the session %s", path);
}

static bool open_by_version(struct session_reader *reader, const char *path, GError **error)
{
    /* What a short file lacks stays as it should be, so that any prefix opens. */
    struct file_header header = file_header(PLAIN_VERSION);
    uint32_t version;
    if (pread(reader->file, &header, sizeof header, 0) < 0)
        return failure_errno(error, "cannot read the session %s", path);
    if (memcmp(header.magic, SESSION_MAGIC, sizeof header.magic) != 0 ||
        !checked_number_get(header.version, &version) || !version)
        return failure(
            error, "%s is not a session, or its header is damaged; copy or record it again", path);
    if (version > SESSION_VERSION)
        return failure(error,
                       "%s is a session of format %" PRIu32 ", newer than the format %d that "
                       "this memtrace reads; upgrade memtrace",
                       path, version, SESSION_VERSION);
    return (version == SEGMENTED_VERSION ? open_segments : open_plain)(reader, path, error);
}

struct session_reader *session_reader_open(const char *path, GError **error)
{
    g_autofree char *file = g_build_filename(path, SESSION_FILE, NULL);
    /* O_NONBLOCK, since opening a FIFO would wait for ever. */
    return session_reader_adopt(open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC), path, error);
}

struct session_reader *session_reader_adopt(int file, const char *path, GError **error)
{
    OWNED(session_reader) *reader = g_new0(struct session_reader, 1);
    reader->file = file;
    reader->folder = -1;
    reader->segments = segments_new();
    reader->last_segment = G_MAXUINT;
    reader->state = SESSION_CUT;
    bool is_file = check_file(reader, path, error);
    reader->zstd = ZSTD_createDCtx();
    reader->locations = g_array_new(FALSE, FALSE, sizeof(struct source_location));
    if (!is_file || !open_by_version(reader, path, error))
        return NULL;
    session_reader_rewind(reader);
    return g_steal_pointer(&reader);
}

void session_reader_free(struct session_reader *reader)
{
    close_fd(&reader->file);
    close_fd(&reader->folder);
    g_array_unref(reader->segments);
    g_clear_pointer(&reader->pass.id_map, id_map_free);
    ZSTD_freeDCtx(reader->zstd);
    g_array_unref(reader->locations);
    g_free(reader->pass.model);
    g_free(reader->frame.data);
    g_free(reader->content.data);
    g_free(reader->detail);
    g_free(reader);
}

static void enter_segment(struct session_reader *reader, guint index)
{
    struct pass *pass = &reader->pass;
    const struct segment_file *segment = segment_at(reader, index);
    pass->segment = index;
    pass->chunk_start = pass->chunk_end = segment->first_chunk;
    pass->chunk_count = 0;
    pass->microseconds = segment->start.time / NS_PER_US;
    pass->ids = segment->start.ids;
    pass->has_ended = false;
    g_free(pass->model);
    pass->model = compact_model_new();
}

void session_reader_rewind(struct session_reader *reader)
{
    g_clear_pointer(&reader->pass.id_map, id_map_free);
    reader->pass = (struct pass){.id_map = reader->folder < 0 ? NULL : id_map_new(),
                                 .model = reader->pass.model};
    enter_segment(reader, 0);
    reader->pass.ids = NO_IDS_DEFINED;
}

/* Ends the pass, at `damage` or else at the end of the file. Yields false. */
static bool stop(struct session_reader *reader, const char *damage)
{
    struct pass *pass = &reader->pass;
    double seconds = (double)(pass->microseconds * NS_PER_US) / NS_PER_SECOND;
    pass->over = true;
    reader->last_segment = pass->segment;
    reader->last_offset = pass->chunk_end;
    g_clear_pointer(&reader->detail, g_free);
    const struct segment_file *segment = segment_at(reader, pass->segment);
    if (damage) {
        g_autofree char *file = !segment->number ? g_strdup("")
                                : segment->is_checkpoint
                                    ? g_strdup(" of its checkpoint")
                                    : g_strdup_printf(" of segment %u", segment->number);
        reader->state = SESSION_DAMAGED;
        reader->detail =
            g_strdup_printf("The session is damaged at byte %" PRIu64 "%s (%s), so only "
                            "its first %.3f s were read; copy or record it again.",
                            pass->chunk_start, file, damage, seconds);
    } else if (pass->has_ended) {
        reader->state = SESSION_WHOLE;
    } else if (reader->is_running) {
        reader->state = SESSION_RUNNING;
        reader->detail = g_strdup_printf(
            "The session is still being recorded; these figures cover its first %.3f s.", seconds);
    } else {
        reader->state = SESSION_CUT;
        reader->detail =
            g_strdup_printf("The session is cut short after %.3f s: memtrace was killed, "
                            "ran out of space, or is still recording but cannot be reached.",
                            seconds);
    }
    return false;
}

bool session_reader_catch_up(struct session_reader *reader)
{
    struct pass *pass = &reader->pass;
    reader->is_running = session_link_flush(reader->file);
    if (reader->state == SESSION_DAMAGED)
        return reader->is_running;
    pass->over = false;
    reader->last_segment = G_MAXUINT;
    /* A removed file keeps its space for as long as it is open. */
    for (; pass->segment && segment_is_removed(segment_at(reader, 0)); pass->segment--) {
        g_array_remove_index(reader->segments, 0);
        reader->has_dropped_segments = true;
    }
    if (reader->folder >= 0 && !segments_extend(reader->segments, reader->folder))
        stop(reader, "the events that follow were not kept until they were read");
    return reader->is_running;
}

bool session_reader_is_outdated(const struct session_reader *reader)
{
    return reader->has_dropped_segments ||
           (reader->folder >= 0 && segment_is_removed(segment_at(reader, 0)));
}

/* A segment is complete once the next exists. Yields false. */
static bool end_segment(struct session_reader *reader)
{
    struct pass *pass = &reader->pass;
    const struct segment_file *segment = segment_at(reader, pass->segment), *next = segment + 1;
    if (pass->segment + 1 == reader->segments->len)
        return stop(reader, NULL);
    if (segment->is_checkpoint ? !pass->has_ended : pass->chunk_end != next->start.previous_size)
        return stop(reader, "the file ends early");
    if (next->start.time < pass->microseconds * NS_PER_US ||
        (!segment->is_checkpoint && memcmp(&pass->ids, &next->start.ids, sizeof pass->ids) != 0))
        return stop(reader, "the next file is of another session");
    if (segment->is_checkpoint)
        id_map_continue(pass->id_map, &pass->ids, &next->start.ids);
    pass->maps_ids |= segment->is_checkpoint;
    enter_segment(reader, pass->segment + 1);
    return false;
}

static bool read_at(struct session_reader *reader, uint64_t offset, void *bytes, size_t size)
{
    int file = segment_at(reader, reader->pass.segment)->file;
    ssize_t count = TEMP_FAILURE_RETRY(pread(file, bytes, size, (off_t)offset));
    return (size_t)count == size ||
           (count < 0 ? stop(reader, g_strerror(errno)) : end_segment(reader));
}

static bool read_frame(struct session_reader *reader)
{
    struct pass *pass = &reader->pass;
    struct checked_number stated;
    uint32_t size;
    if (!read_at(reader, pass->chunk_start, &stated, sizeof stated))
        return false;
    if (!checked_number_get(stated, &size))
        return stop(reader, "a chunk's size fails its check");
    if (size > CHUNK_LIMIT)
        return stop(reader, "a chunk is larger than 16 MiB");
    reader->frame.size = 0;
    uint8_t *frame = buffer_reserve(&reader->frame, size);
    reader->frame.size = size;
    return read_at(reader, pass->chunk_start + sizeof stated, frame, size);
}

static bool next_chunk(struct session_reader *reader)
{
    struct pass *pass = &reader->pass;
    pass->chunk_start = pass->chunk_end;
    pass->over = pass->segment == reader->last_segment && pass->chunk_start >= reader->last_offset;
    if (pass->over || !read_frame(reader))
        return false;
    const char *damage = chunk_unpack(reader->zstd, pass->chunk_count++, &reader->frame,
                                      &reader->content, pass->columns);
    if (damage)
        return stop(reader, damage);
    pass->chunk_end += sizeof(struct checked_number) + reader->frame.size;
    pass->chunk_records = cursor_left(&pass->columns[COLUMN_TAGS]);
    pass->time_zeros = sparse_gap(&pass->columns[COLUMN_TIME_GAPS]);
    pass->duration_zeros = sparse_gap(&pass->columns[COLUMN_DURATION_GAPS]);
    return true;
}

static inline bool take_time(struct pass *pass, uint64_t *time)
{
    bool failed = false;
    uint64_t step = sparse_take(&pass->time_zeros, &pass->columns[COLUMN_TIME_GAPS], &failed);
    if (failed || step > LAST_MICROSECOND - pass->microseconds)
        return false;
    pass->microseconds += step;
    *time = pass->microseconds * NS_PER_US;
    return true;
}

static void put_large(const struct compact_event *event, uint64_t time, uint64_t microseconds,
                      struct packed_record *packed, struct record *other)
{
    *packed = (struct packed_record){time, .kind = PACKED_OTHER};
    *other = (struct record){RECORD_ALLOCATION, time,
                             .allocation = {event->ledger, event->thread, event->stack,
                                            .address = event->address, .size = event->size,
                                            .duration = microseconds * NS_PER_US}};
}

/* False if its ledger is not kept, which no sound session has. */
static bool map_event(struct pass *pass, struct compact_event *event)
{
    event->ledger = id_map_own(pass->id_map, ID_LEDGER, event->ledger);
    event->stack = id_map_own(pass->id_map, ID_STACK, event->stack);
    return event->ledger;
}

/* Packs decoded events, up to the first that is too large or too slow for it. Returns how many. */
static size_t pack_events(struct pass *restrict pass, struct packed_record *restrict packed,
                          size_t most, struct record *other)
{
    struct compact_event *events = pass->events + pass->next_event;
    most = MIN(most, pass->event_count - pass->next_event);
    size_t count = 0;
    while (count < most) {
        struct compact_event *event = &events[count];
        uint64_t time, microseconds = 0;
        bool failed = !take_time(pass, &time);
        if (!event->is_release)
            microseconds =
                sparse_take(&pass->duration_zeros, &pass->columns[COLUMN_DURATION_GAPS], &failed);
        if (failed || !event->ledger || event->ledger > pass->ids.last[ID_LEDGER] ||
            event->stack > pass->ids.last[ID_STACK] ||
            (G_UNLIKELY(pass->maps_ids) && !map_event(pass, event))) {
            pass->is_damaged = true;
            pass->event_count = pass->next_event + count;
            break;
        }
        if (event->size >> PACKED_SIZE_BITS | microseconds >> PACKED_DURATION_BITS) {
            put_large(event, time, microseconds, &packed[count++], other);
            break;
        }
        packed[count++] = (struct packed_record){
            time,          event->address, event->ledger,
            event->thread, event->stack,   event->is_release ? PACKED_RELEASE : PACKED_ALLOCATION,
            microseconds,  event->size};
    }
    pass->next_event += count;
    pass->has_ended = false;
    return count;
}

/* What comes late for an image that the checkpoint has dropped is dropped too. */
static bool map_record(struct pass *pass, struct record *record)
{
    bool has_ids = fields_map_ids(record, id_map_own, pass->id_map);
    pass->is_damaged = !has_ids && fields_define_id(record->kind);
    if (record->kind == RECORD_HEAP_SNAPSHOT)
        pass->skips_snapshot = !has_ids;
    return has_ids && !(pass->skips_snapshot && record_belongs_to_snapshot(record->kind));
}

/* Whether a sound record is for the caller. */
static bool take_in(struct session_reader *reader, struct record *record)
{
    struct pass *pass = &reader->pass;
    bool is_in_checkpoint = segment_at(reader, pass->segment)->is_checkpoint;
    switch (record->kind) {
    case RECORD_FORGET:
        if (pass->id_map)
            id_map_forget(pass->id_map, &record->forget);
        return false;
    case RECORD_KEPT_IDS:
        pass->is_damaged =
            !is_in_checkpoint || !id_map_keep(pass->id_map, &record->kept_ids, &pass->ids);
        return false;
    case RECORD_END:
        return !is_in_checkpoint;
    default:
        return !pass->maps_ids || map_record(pass, record);
    }
}

/* False for one that is not for the caller, or at damage. */
static bool take_general(struct session_reader *reader, struct record *record)
{
    struct pass *pass = &reader->pass;
    struct cursor *column = &pass->columns[COLUMN_GENERAL];
    pass->columns[COLUMN_TAGS].next++;
    uint64_t time, kind = cursor_uleb128(column);
    struct cursor body = cursor_take(column, cursor_uleb128(column));
    pass->is_damaged = !take_time(pass, &time) || body.failed;
    if (pass->is_damaged || !fields_known(kind))
        return false;
    *record = (struct record){kind, .time = time}; /* some fields are not stored */
    pass->is_damaged = !fields_decode(body, &pass->ids, reader->locations, record);
    pass->has_ended = kind == RECORD_END;
    return !pass->is_damaged && take_in(reader, record);
}

size_t session_reader_read_packed(struct session_reader *reader, struct packed_record *packed,
                                  size_t most, struct record *other)
{
    struct pass *pass = &reader->pass;
    const struct cursor *tags = &pass->columns[COLUMN_TAGS];
    size_t count = 0;
    while (!pass->over && count < most && !(count && packed[count - 1].kind == PACKED_OTHER)) {
        if (pass->next_event < pass->event_count) {
            count += pack_events(pass, packed + count, most - count, other);
        } else if (pass->is_damaged) {
            stop(reader, "a record breaks the rules of the format");
        } else if (!cursor_left(tags)) {
            next_chunk(reader);
        } else if (*tags->next != TAG_GENERAL) {
            pass->next_event = 0;
            pass->event_count = compact_decode(pass->model, pass->columns, pass->events,
                                               EVENTS_AHEAD, &pass->is_damaged);
        } else if (take_general(reader, other)) {
            packed[count++] = (struct packed_record){other->time, .kind = PACKED_OTHER};
        }
    }
    return count;
}

const struct record *session_reader_next(struct session_reader *reader)
{
    struct packed_record packed;
    if (!session_reader_read_packed(reader, &packed, 1, &reader->record))
        return NULL;
    if (packed.kind != PACKED_OTHER)
        packed_record_unpack(&packed, &reader->record);
    return &reader->record;
}

enum session_state session_reader_state(const struct session_reader *reader, const char **detail)
{
    if (detail)
        *detail = reader->detail;
    return reader->state;
}

double session_reader_progress(const struct session_reader *reader)
{
    const struct pass *pass = &reader->pass;
    if (pass->over || !pass->chunk_records)
        return pass->over;
    size_t left = cursor_left(&pass->columns[COLUMN_TAGS]) + pass->event_count - pass->next_event;
    double unread = (double)left / (double)pass->chunk_records;
    double offset =
        (double)pass->chunk_end - unread * (double)(pass->chunk_end - pass->chunk_start);
    uint64_t before = 0, all = 0;
    for (guint i = 0; i < reader->segments->len; i++) {
        before += i < pass->segment ? segment_at(reader, i)->size : 0;
        all += segment_at(reader, i)->size;
    }
    return ((double)before + offset) / (double)MAX(all, before + pass->chunk_end);
}

const GArray *session_reader_segments(const struct session_reader *reader)
{
    return reader->segments;
}

void session_reader_end_before(struct session_reader *reader, guint index)
{
    reader->last_segment = index;
    reader->last_offset = 0;
}

GArray *session_reader_ids_in_use(struct session_reader *reader, enum id_space space)
{
    return id_map_list(reader->pass.id_map, space, reader->pass.ids.last[space]);
}
