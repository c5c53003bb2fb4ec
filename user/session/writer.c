#include "session/writer.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/sudo_user.h"
#include "session/chunk.h"
#include "session/compact.h"
#include "session/fields.h"
#include "session/folder.h"
#include "session/sparse.h"

/* With one last record of any size, these keep a chunk under CHUNK_LIMIT. */
#define CHUNK_RECORDS (128 * KIB)
#define CHUNK_GENERAL_BYTES MIB
#define COMPACT_RECORD_BOUND 64 /* bytes, in all columns together */

#define MIN_SIZE_LIMIT (4 * KIB)
#define MAX_RESERVE (16 * MIB)
/* Ledgers share these, which moves less than a microsecond from one to another. */
#define CARRY_SLOTS 1024

struct session_writer {
    char *path; /* NULL if nothing is stored */
    int file;
    struct keep keep;
    int folder, main_file; /* -1 unless `file` is a segment */
    uint32_t segment;
    uint64_t segment_time;
    struct record_tap tap;
    GError *error;
    ZSTD_CCtx *zstd;
    struct compact_model *model;
    struct defined_ids ids;

    /* Events stop at the first of these sizes, and symbols at the second. */
    uint64_t event_limit, symbol_limit, size_limit;
    uint64_t attention_size; /* from which an event is dropped, or begins a segment */
    uint64_t written, chunk_count;
    bool has_ended;
    bool is_cut;          /* an event has been dropped */
    size_t chunk_records; /* at which the pending chunk is written */

    uint64_t microseconds;
    uint16_t duration_carry[CARRY_SLOTS]; /* by ledger: nanoseconds that are not yet stored */
    uint64_t time_zeros, duration_zeros;
    struct buffer columns[COLUMN_COUNT], body, chunk;
};

static void write_bytes(struct session_writer *writer, const void *bytes, size_t size)
{
    if (size > writer->size_limit - writer->written) {
        error_set(&writer->error, EFBIG,
                  "the session in %s cannot be closed within %s; raise --max-session-size",
                  writer->path, SIZE_TEXT(writer->size_limit));
        return;
    }
    for (size_t done = 0; done < size && !writer->error;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(writer->file, (char *)bytes + done, size - done));
        if (count < 0)
            session_folder_failure(writer->path, &writer->error);
        else
            done += count;
    }
    writer->written += size;
}

/* Chunks shrink as the limit nears, so that events leave the reserve alone however they pack. */
static void start_chunk(struct session_writer *writer)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        writer->columns[i].size = 0;
    writer->time_zeros = writer->duration_zeros = 0;
    uint64_t room =
        writer->keep.size ? writer->attention_size : (writer->symbol_limit - writer->written) / 2;
    writer->chunk_records = session_writer_full(writer)
                                ? CHUNK_RECORDS
                                : CLAMP(room / COMPACT_RECORD_BOUND, 1, CHUNK_RECORDS);
}

static void write_chunk(struct session_writer *writer)
{
    if (writer->error || !writer->columns[COLUMN_TAGS].size)
        return;
    const char *problem = chunk_pack(writer->zstd, writer->chunk_count++, writer->columns,
                                     COLUMN_COUNT, &writer->chunk);
    if (problem)
        error_set(&writer->error, 0, "cannot compress the session: %s", problem);
    else
        write_bytes(writer, writer->chunk.data, writer->chunk.size);
    start_chunk(writer);
}

static void set_limits(struct session_writer *writer, uint64_t size_limit)
{
    writer->size_limit = size_limit ? size_limit : UINT64_MAX;
    uint64_t reserve = MIN(writer->size_limit / 4, MAX_RESERVE);
    writer->attention_size = writer->event_limit = writer->size_limit - reserve;
    writer->symbol_limit = writer->size_limit - reserve / 4;
}

static struct session_writer *writer_new(uint64_t size_limit)
{
    struct session_writer *writer = g_new0(struct session_writer, 1);
    writer->zstd = ZSTD_createCCtx();
    writer->model = compact_model_new();
    writer->ids = NO_IDS_DEFINED;
    writer->folder = writer->main_file = -1;
    set_limits(writer, size_limit);
    return writer;
}

/* A reader can begin with any segment, so nothing is predicted from an earlier one. */
static void start_segment(struct session_writer *writer)
{
    write_chunk(writer);
    if (writer->error)
        return;
    struct segment_start start = {writer->segment ? (writer->microseconds + 1) * NS_PER_US : 0,
                                  lseek(writer->file, 0, SEEK_END), writer->ids};
    sudo_user_files_begin();
    int file = segment_create(writer->folder, writer->segment + 1, &start);
    if (file < 0)
        session_folder_failure(writer->path, &writer->error);
    sudo_user_files_end();
    if (file < 0)
        return;
    close(writer->file);
    writer->file = file;
    writer->segment_time = start.time;
    writer->microseconds = start.time / NS_PER_US;
    writer->written = writer->chunk_count = 0;
    g_free(writer->model);
    writer->model = compact_model_new();
    start_chunk(writer);
    __atomic_add_fetch(&writer->segment, 1, __ATOMIC_RELAXED);
}

static void start_file(struct session_writer *writer)
{
    bool is_segmented = writer->keep.size || writer->keep.duration;
    struct file_header header = file_header(is_segmented ? SEGMENTED_VERSION : PLAIN_VERSION);
    write_bytes(writer, &header, sizeof header);
    start_chunk(writer);
    if (!is_segmented)
        return;
    writer->main_file = fcntl(writer->file, F_DUPFD_CLOEXEC, 0);
    writer->folder = open(writer->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    start_segment(writer);
}

/* Takes `fresh`. */
static struct session_writer *create_folder(struct session_writer *fresh, const char *parent,
                                            const char *application, GError **error)
{
    OWNED(session_writer) *writer = fresh;
    writer->file = session_folder_create(parent, application, &writer->path, error);
    if (writer->file < 0)
        return NULL;

    start_file(writer);
    if (!session_writer_flush(writer, error)) {
        session_writer_discard(writer);
        return NULL;
    }
    return g_steal_pointer(&writer);
}

struct session_writer *session_writer_adopt(int file, const char *name)
{
    struct session_writer *writer = writer_new(0);
    writer->file = file;
    writer->path = g_strdup(name);
    start_file(writer);
    return writer;
}

struct session_writer *session_writer_create(const char *parent, const char *application,
                                             uint64_t size_limit, GError **error)
{
    if (size_limit && size_limit < MIN_SIZE_LIMIT) {
        error_set(error, 0, "no session fits in %s; raise --max-session-size to at least %s",
                  SIZE_TEXT(size_limit), SIZE_TEXT(MIN_SIZE_LIMIT));
        return NULL;
    }
    return create_folder(writer_new(size_limit), parent, application, error);
}

struct session_writer *session_writer_create_segmented(const char *parent, const char *application,
                                                       struct keep keep, GError **error)
{
    struct session_writer *writer = writer_new(0);
    writer->keep = keep;
    if (keep.size)
        writer->attention_size = keep.size / SEGMENTS_KEPT;
    return create_folder(writer, parent, application, error);
}

struct session_writer *session_writer_unstored(void)
{
    struct session_writer *writer = writer_new(0);
    writer->file = -1;
    return writer;
}

const char *session_writer_path(const struct session_writer *writer)
{
    return writer->path;
}

int session_writer_file(const struct session_writer *writer)
{
    return writer->main_file >= 0 ? writer->main_file : writer->file;
}

uint32_t session_writer_segment(const struct session_writer *writer)
{
    return __atomic_load_n(&writer->segment, __ATOMIC_RELAXED);
}

void session_writer_set_tap(struct session_writer *writer, struct record_tap tap)
{
    writer->tap = tap;
}

static void tell_tap(struct session_writer *writer, const struct record *record)
{
    if (writer->tap.record)
        writer->tap.record(writer->tap.state, record);
}

static inline void put_tag(struct session_writer *writer, uint8_t tag, uint64_t time)
{
    uint64_t microseconds = MAX(time / NS_PER_US, writer->microseconds);
    sparse_put(&writer->time_zeros, &writer->columns[COLUMN_TIME_GAPS],
               microseconds - writer->microseconds);
    writer->microseconds = microseconds;
    put_byte(&writer->columns[COLUMN_TAGS], tag);
    if (writer->columns[COLUMN_TAGS].size >= writer->chunk_records ||
        writer->columns[COLUMN_GENERAL].size >= CHUNK_GENERAL_BYTES)
        write_chunk(writer);
}

/* Only whole microseconds are stored; the rest goes to the ledger's next allocation. */
static void put_duration(struct session_writer *writer, const struct allocation_record *block)
{
    uint16_t *carry = &writer->duration_carry[block->ledger % CARRY_SLOTS];
    uint64_t total = *carry + block->duration;
    sparse_put(&writer->duration_zeros, &writer->columns[COLUMN_DURATION_GAPS], total / NS_PER_US);
    *carry = total % NS_PER_US;
}

static bool body_fits(const struct session_writer *writer, uint64_t limit)
{
    uint64_t size = writer->written + writer->body.size;
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        size += writer->columns[i].size;
    return size <= limit;
}

static void put_general(struct session_writer *writer, const struct record *record)
{
    writer->body.size = 0;
    fields_encode(record, &writer->ids, &writer->body);
    uint64_t last_limit = record->kind == RECORD_SYMBOL ? writer->symbol_limit : writer->size_limit;
    /* Only packing tells how much room is really left. */
    if (!body_fits(writer, session_writer_full(writer) ? last_limit : writer->event_limit))
        write_chunk(writer);
    if (record->kind == RECORD_SYMBOL && !body_fits(writer, last_limit))
        return;

    struct buffer *column = &writer->columns[COLUMN_GENERAL];
    put_number(column, record->kind);
    put_number(column, writer->body.size);
    put_bytes(column, writer->body.data, writer->body.size);
    put_tag(writer, TAG_GENERAL, record->time);
}

static void take_general(struct session_writer *writer, const struct record *record)
{
    tell_tap(writer, record);
    if (writer->path)
        put_general(writer, record);
}

/* Only the writer knows for sure: the limit may be reached by the program's very last events. */
static G_GNUC_NO_INLINE void record_cut(struct session_writer *writer, uint64_t time)
{
    writer->is_cut = true;
    g_autofree char *limit = g_strdup_printf("%" PRIu64, writer->size_limit);
    g_autofree char *text = g_strdup_printf(SESSION_CUT_NOTE, SIZE_TEXT(writer->size_limit));
    take_general(writer, &(struct record){RECORD_INFO, time, .info = {INFO_SESSION_CUT, limit}});
    take_general(writer, &(struct record){RECORD_NOTE, time, .note = {NOTE_GAP, 0, text}});
}

/* A segment begins only here and at a flush, so it never divides the results of a snapshot. */
static inline bool admit_event(struct session_writer *writer, uint64_t time)
{
    if (writer->error)
        return false;
    if (G_LIKELY(writer->written < writer->attention_size))
        return true;
    if (writer->segment) {
        start_segment(writer);
        return !writer->error;
    }
    if (!writer->is_cut)
        record_cut(writer, time);
    return false;
}

void session_writer_allocation(struct session_writer *writer, uint64_t time,
                               const struct allocation_record *block)
{
    if (!admit_event(writer, time))
        return;
    if (G_UNLIKELY(writer->tap.record))
        tell_tap(writer, &(struct record){RECORD_ALLOCATION, time, .allocation = *block});
    if (!writer->path)
        return;
    if (G_UNLIKELY(!compact_fits_allocation(block))) {
        put_general(writer, &(struct record){RECORD_ALLOCATION, time, .allocation = *block});
        return;
    }
    put_duration(writer, block);
    put_tag(writer, compact_encode_allocation(writer->model, block, writer->columns), time);
}

void session_writer_release(struct session_writer *writer, uint64_t time,
                            const struct release_record *release)
{
    if (!admit_event(writer, time))
        return;
    if (G_UNLIKELY(writer->tap.record))
        tell_tap(writer, &(struct record){RECORD_RELEASE, time, .release = *release});
    if (!writer->path)
        return;
    if (G_LIKELY(compact_fits_release(release)))
        put_tag(writer, compact_encode_release(writer->model, release, writer->columns), time);
    else
        put_general(writer, &(struct record){RECORD_RELEASE, time, .release = *release});
}

/*
 * The program's events all stop at the same moment: steps that went on without their allocations
 * would make a leak look flat. There is no default, so that a new kind must be placed.
 */
void session_writer_append(struct session_writer *writer, const struct record *record)
{
    switch (record->kind) {
    case RECORD_ALLOCATION:
        session_writer_allocation(writer, record->time, &record->allocation);
        return;
    case RECORD_RELEASE:
        session_writer_release(writer, record->time, &record->release);
        return;
    case RECORD_FAILURE:
    case RECORD_MARK:
    case RECORD_LAUNCH:
    case RECORD_ACCESS:
    case RECORD_RESERVE:
    case RECORD_OWNER:
    case RECORD_TENSOR:
    case RECORD_TENSOR_TYPE:
    case RECORD_CALL:
    case RECORD_SNAPSHOT:
    case RECORD_WATCH:
    case RECORD_MEM_ACCESS:
    case RECORD_RESIDENCY:
        if (!admit_event(writer, record->time))
            return;
        break;
    case RECORD_INFO:
    case RECORD_NOTE:
    case RECORD_LOSS:
    case RECORD_IMAGE_START:
    case RECORD_IMAGE_END:
    case RECORD_MODULE:
    case RECORD_MODULE_MAP:
    case RECORD_FRAME:
    case RECORD_SYMBOL:
    case RECORD_STACK:
    case RECORD_LEDGER:
    case RECORD_PROCESS_MEMORY:
    case RECORD_STRING:
    case RECORD_PAUSE:
    case RECORD_SHUTDOWN:
    case RECORD_HEAP_SNAPSHOT:
    case RECORD_HOLDER:
    case RECORD_HELD:
    case RECORD_CONTENTS:
    case RECORD_RESIDENT:
    case RECORD_RESIDENT_BLOCKS:
    case RECORD_FREE_MEMORY:
    case RECORD_PIN:
    case RECORD_FORGET:
    case RECORD_KEPT_IDS:
    case RECORD_CHECKPOINT:
    case RECORD_LEVEL:
    case RECORD_TOTALS:
    case RECORD_SITE_TOTALS:
    case RECORD_END:
        break;
    }
    writer->has_ended = record->kind == RECORD_END;
    if (!writer->error)
        take_general(writer, record);
}

void session_writer_publish(struct session_writer *writer)
{
    if (writer->tap.publish)
        writer->tap.publish(writer->tap.state);
}

static bool is_segment_over(const struct session_writer *writer)
{
    uint64_t age = writer->microseconds * NS_PER_US - writer->segment_time;
    return writer->keep.duration ? age >= writer->keep.duration / SEGMENTS_KEPT
                                 : writer->keep.size && writer->written >= writer->attention_size;
}

bool session_writer_flush(struct session_writer *writer, GError **error)
{
    write_chunk(writer);
    if (!writer->has_ended && is_segment_over(writer))
        start_segment(writer);
    if (writer->error)
        g_propagate_error(error, g_error_copy(writer->error));
    return !writer->error;
}

bool session_writer_failed(const struct session_writer *writer)
{
    return writer->error != NULL;
}

bool session_writer_full(const struct session_writer *writer)
{
    return writer->written >= writer->event_limit;
}

void session_writer_discard(struct session_writer *writer)
{
    if (writer->path)
        session_folder_remove(writer->path);
}

void session_writer_free(struct session_writer *writer)
{
    close_fd(&writer->file);
    close_fd(&writer->main_file);
    close_fd(&writer->folder);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        g_free(writer->columns[i].data);
    g_free(writer->body.data);
    g_free(writer->chunk.data);
    g_free(writer->model);
    ZSTD_freeCCtx(writer->zstd);
    g_clear_error(&writer->error);
    g_free(writer->path);
    g_free(writer);
}
