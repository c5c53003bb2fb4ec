/*
 * Whatever the file holds, the reader keeps the pending releases of reader.h. An input that starts
 * with the magic is a session file as it stands. Any other is the unpacked content of chunks, which
 * the target packs, so that mutations get past zstd and its checksum. For `segments`, the pieces
 * are the ids at which a segment starts, the content of a checkpoint, and that of the segment.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <zstd.h>

#include "session/format.h"
#include "session/reader.h"
#include "session/writer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/session_sample.h"

#define SEED_COUNT 4
#define RECORDS_PER_CHUNK 50

static struct buffer session_bytes(struct input input)
{
    struct buffer bytes = {0};
    struct file_header header = file_header(PLAIN_VERSION);
    if (input.size >= sizeof header.magic &&
        !memcmp(input.bytes, header.magic, sizeof header.magic)) {
        put_bytes(&bytes, input.bytes, input.size);
        return bytes;
    }
    put_bytes(&bytes, &header, sizeof header);
    for (struct input chunk; input_piece(&input, &chunk);)
        append_chunk(&bytes, chunk.bytes, chunk.size);
    return bytes;
}

/* Returns a hash of all that was read. */
static uint64_t read_all(struct session_reader *reader)
{
    struct record_rules rules = {0};
    uint64_t hash = 0;
    for (const struct record *record; (record = session_reader_next(reader));) {
        g_autofree char *text = record_text(record);
        double progress = session_reader_progress(reader);
        g_assert_true(record_rules_kept(&rules, record) && progress >= 0 && progress <= 1);
        hash = hash * 31 + g_str_hash(text) + record->time;
    }
    const char *detail;
    enum session_state state = session_reader_state(reader, &detail);
    g_assert((state == SESSION_WHOLE) == !detail);
    return hash + state;
}

static void run(struct input input)
{
    struct buffer bytes = session_bytes(input);
    int file = memfd_create("session", MFD_CLOEXEC);
    g_assert_true(pwrite(file, bytes.data, bytes.size, 0) == (ssize_t)bytes.size);
    g_free(bytes.data);

    g_autoptr(GError) error = NULL;
    OWNED(session_reader) *reader = session_reader_adopt(file, "input", &error);
    g_assert(!reader != !error);
    if (reader) {
        uint64_t first = read_all(reader);
        session_reader_rewind(reader);
        g_assert_true(read_all(reader) == first);
    }
}

static GString *unpacked(const char *bytes, size_t size)
{
    GString *input = g_string_new(NULL);
    for (size_t at = sizeof(struct file_header); at < size;) {
        at += sizeof(struct checked_number);
        char content[16 * KIB];
        size_t packed = ZSTD_findFrameCompressedSize(bytes + at, size - at);
        size_t length = ZSTD_decompress(content, sizeof content, bytes + at, packed);
        g_assert(!ZSTD_isError(length));
        g_string_append_len(input, content, (gssize)length);
        g_string_append(input, SEPARATOR);
        at += packed;
    }
    return input;
}

static void make_seed(unsigned seed)
{
    g_autoptr(GArray) records = session_sample(seed, (size_t)seed * 40);
    OWNED(session_writer) *writer = session_writer_create(".", "seed", 0, NULL);
    g_assert(writer);
    for (guint i = 1; i <= records->len; i++) {
        session_writer_append(writer, &g_array_index(records, struct record, i - 1));
        if (i % RECORDS_PER_CHUNK == 0 || i == records->len)
            g_assert_true(session_writer_flush(writer, NULL));
    }

    g_autofree char *path = g_build_filename(session_writer_path(writer), SESSION_FILE, NULL);
    g_autoptr(GString) file = g_string_new(NULL);
    seed_put_file(file, path);
    session_writer_discard(writer);
    g_autoptr(GString) chunks = unpacked(file->str, file->len);
    seed_add(file->str, file->len);
    seed_add(chunks->str, chunks->len);
}

static void seed(G_GNUC_UNUSED char **files)
{
    for (unsigned i = 0; i < SEED_COUNT; i++)
        make_seed(i);
}

const struct fuzz_target session_target = {run, .seed = seed};

static void save_segments(struct input input)
{
    struct input numbers = {0}, piece = {0};
    input_piece(&input, &numbers);
    struct segment_start start = {2000 * NS_PER_SECOND};
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        start.ids.last[space] = input_number(&numbers);
    struct file_header header = file_header(SEGMENTED_VERSION);
    input_save((struct input){(const uint8_t *)&header, sizeof header}, SESSION_FILE);
    input_piece(&input, &piece);
    struct buffer checkpoint = session_bytes(piece), chunks = {0};
    input_save((struct input){checkpoint.data, checkpoint.size}, "checkpoint-2");
    while (input_piece(&input, &piece))
        append_chunk(&chunks, piece.bytes, piece.size);
    unlink("events-2");
    OWNED_FD segment = segment_create(AT_FDCWD, 2, &start);
    g_assert_true(write(segment, chunks.data, chunks.size) == (ssize_t)chunks.size);
    g_free(checkpoint.data);
    g_free(chunks.data);
}

static void run_segments(struct input input)
{
    save_segments(input);
    OWNED(session_reader) *reader = session_reader_open(".", NULL);
    if (!reader)
        return;
    uint64_t first = read_all(reader);
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        g_array_unref(session_reader_ids_in_use(reader, space));
    session_reader_rewind(reader);
    g_assert_true(read_all(reader) == first);
}

/* Appends the content of the chunk that the records make, and a separator. */
static void seed_put_records(GString *seed, const struct record *records, size_t count)
{
    OWNED(session_writer) *writer = session_writer_create(".", "seed", 0, NULL);
    for (size_t i = 0; i < count; i++)
        session_writer_append(writer, &records[i]);
    g_assert_true(session_writer_flush(writer, NULL));
    g_autofree char *path = g_build_filename(session_writer_path(writer), SESSION_FILE, NULL);
    g_autoptr(GString) file = g_string_new(NULL);
    seed_put_file(file, path);
    session_writer_discard(writer);
    g_autoptr(GString) content = unpacked(file->str, file->len);
    g_string_append_len(seed, content->str, (gssize)content->len);
}

static void seed_segments(G_GNUC_UNUSED char **files)
{
    static const struct record CHECKPOINT[] = {
        {RECORD_IMAGE_START, .image_start = {1, 7, 0, IMAGE_LAUNCHED, "a", "/a", "a"}},
        {RECORD_LEDGER, .ledger = {1, 1, LAYER_HEAP, "host"}},
        {RECORD_FRAME, .frame = {1}},
        {RECORD_STACK, .stack = {4, STACK_WHOLE, 1}},
        {RECORD_KEPT_IDS, .kept_ids = {ID_IMAGE, 5, 1, 1}},
        {RECORD_KEPT_IDS, .kept_ids = {ID_FRAME, 6, 1, 1}},
        {RECORD_KEPT_IDS, .kept_ids = {ID_STACK, 7, 1, 4}},
        {RECORD_KEPT_IDS, .kept_ids = {ID_LEDGER, 8, 1, 1}},
        {.kind = RECORD_END}};
    static const struct record SEGMENT[] = {
        {RECORD_ALLOCATION, .allocation = {8, 1, 7, 0, 4096, 24}},
        {RECORD_ALLOCATION, .allocation = {8, 1, 9, BLOCK_SAMPLED, 8192, 8, .weight = 64}},
        {RECORD_FORGET, .forget = {ID_STACK, 7, 2}},
        {RECORD_HEAP_SNAPSHOT, .heap_snapshot = {4, .doubt = ""}},
        {RECORD_CONTENTS, .contents = {"type"}},
        {RECORD_LEDGER, .ledger = {1, 5, LAYER_POOL, "host"}},
        {RECORD_IMAGE_END, .image_end = {5}},
        {.kind = RECORD_END}};
    g_autoptr(GString) seed = g_string_new(NULL);
    for (enum id_space space = 0; space < ID_SPACE_COUNT; space++)
        seed_put_number(seed, 9);
    g_string_append(seed, SEPARATOR);
    seed_put_records(seed, CHECKPOINT, G_N_ELEMENTS(CHECKPOINT));
    seed_put_records(seed, SEGMENT, G_N_ELEMENTS(SEGMENT));
    seed_add(seed->str, seed->len);
}

const struct fuzz_target segments_target = {run_segments, .seed = seed_segments};
