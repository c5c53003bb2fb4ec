#include "tests/unit/session_fixture.h"

char *parent, *file;
const char *folder;
struct session_writer *writer;

void start_session(uint64_t size_limit)
{
    writer = session_writer_create(parent, "app", size_limit, NULL);
    ck_assert_ptr_nonnull(writer);
    folder = session_writer_path(writer);
    file = g_build_filename(folder, SESSION_FILE, NULL);
}

void end_session(void)
{
    session_writer_discard(writer);
    session_writer_free(writer);
    g_free(file);
}

static void set_up(void)
{
    parent = g_dir_make_tmp("memtrace-test-XXXXXX", NULL);
    start_session(0);
}

static void tear_down(void)
{
    end_session();
    ck_assert_int_eq(rmdir(parent), 0);
    g_free(parent);
}

GStatBuf status_of(const char *path)
{
    GStatBuf status;
    ck_assert_int_eq(g_stat(path, &status), 0);
    return status;
}

void write_range(const GArray *records, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        session_writer_append(writer, AT(records, i));
    ck_assert(session_writer_flush(writer, NULL));
}

void replace_file(const void *bytes, size_t size)
{
    ck_assert(g_file_set_contents_full(file, bytes, (gssize)size, 0, 0600, NULL));
}

void assert_same(const struct record *got, const struct record *written)
{
    g_autofree char *got_text = got ? record_text(got) : NULL, *text = record_text(written);
    /* Check's own assertions cost a system call each, even when they hold. */
    if (!got || strcmp(got_text, text) != 0 || got->time != written->time / 1000 * 1000)
        ck_abort_msg("wrote %.200s, read %.200s", text, got ? got_text : "nothing");
}

size_t read_prefix(struct session_reader *reader, const GArray *records, enum session_state state)
{
    size_t count = 0;
    for (const struct record *record; (record = session_reader_next(reader)); count++) {
        g_assert(count < records->len);
        assert_same(record, AT(records, count));
    }
    const char *detail;
    ck_assert_int_eq(session_reader_state(reader, &detail), state);
    ck_assert_int_eq(detail == NULL, state == SESSION_WHOLE);
    return count;
}

size_t open_and_read(const GArray *records, enum session_state state)
{
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    ck_assert_ptr_nonnull(reader);
    return read_prefix(reader, records, state);
}

void assert_refused(const char *path, const char *reason)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(session_reader_open(path, &error));
    ASSERT_HAS(error->message, reason);
}

enum session_state final_state(void)
{
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    while (session_reader_next(reader))
        continue;
    return session_reader_state(reader, NULL);
}

void add_session_fixture(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
}
