/* make_seeds FOLDER: writes sample sessions there, in both forms of input.h. */
#include <zstd.h>

#include "session/format.h"
#include "session/writer.h"
#include "tests/fuzz/input.h"
#include "tests/unit/session_sample.h"

#define SEED_COUNT 4
#define RECORDS_PER_CHUNK 50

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
        g_string_append(input, CHUNK_SEPARATOR);
        at += packed;
    }
    return input;
}

static void save(const char *folder, const char *form, unsigned seed, const char *bytes,
                 size_t size)
{
    g_autofree char *path = g_strdup_printf("%s/%s-%u", folder, form, seed);
    g_assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

static void make_seed(const char *folder, unsigned seed)
{
    g_autoptr(GArray) records = session_sample(seed, (size_t)seed * 40);
    OWNED(session_writer) *writer = session_writer_create(folder, "seed", 0, NULL);
    g_assert(writer);
    for (guint i = 1; i <= records->len; i++) {
        session_writer_append(writer, &g_array_index(records, struct record, i - 1));
        if (i % RECORDS_PER_CHUNK == 0 || i == records->len)
            g_assert_true(session_writer_flush(writer, NULL));
    }

    g_autofree char *file = g_build_filename(session_writer_path(writer), SESSION_FILE, NULL);
    g_autofree char *bytes = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(file, &bytes, &size, NULL));
    session_writer_discard(writer);
    g_autoptr(GString) chunks = unpacked(bytes, size);
    save(folder, "file", seed, bytes, size);
    save(folder, "chunks", seed, chunks->str, chunks->len);
}

int main(int argc, char **argv)
{
    g_assert(argc == 2);
    for (unsigned seed = 0; seed < SEED_COUNT; seed++)
        make_seed(argv[1], seed);
    return 0;
}
