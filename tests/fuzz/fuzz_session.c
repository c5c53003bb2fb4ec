/* libFuzzer target: whatever the file holds, the reader keeps the promises of reader.h. */
#include "session/format.h"
#include "session/reader.h"
#include "tests/fuzz/input.h"
#include "tests/unit/session_sample.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct buffer session_bytes(const uint8_t *data, size_t size)
{
    struct buffer bytes = {0};
    struct file_header header = file_header(SESSION_VERSION);
    if (size >= sizeof header.magic && !memcmp(data, header.magic, sizeof header.magic)) {
        put_bytes(&bytes, data, size);
        return bytes;
    }
    put_bytes(&bytes, &header, sizeof header);
    for (size_t at = 0; at < size; at += strlen(CHUNK_SEPARATOR)) {
        const uint8_t *end = memmem(data + at, size - at, CHUNK_SEPARATOR, strlen(CHUNK_SEPARATOR));
        size_t length = end ? (size_t)(end - data) - at : size - at;
        append_chunk(&bytes, data + at, length);
        at += length;
    }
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *folder = g_dir_make_tmp("memtrace-fuzz-XXXXXX", NULL);
    g_autofree char *file = g_build_filename(folder, SESSION_FILE, NULL);
    struct buffer bytes = session_bytes(data, size);
    g_assert_true(
        g_file_set_contents_full(file, (char *)bytes.data, (gssize)bytes.size, 0, 0600, NULL));
    g_free(bytes.data);

    g_autoptr(GError) error = NULL;
    OWNED(session_reader) *reader = session_reader_open(folder, &error);
    unlink(file);
    rmdir(folder);
    g_assert(!reader != !error);
    if (reader) {
        uint64_t first = read_all(reader);
        session_reader_rewind(reader);
        g_assert_true(read_all(reader) == first);
    }
    return 0;
}
