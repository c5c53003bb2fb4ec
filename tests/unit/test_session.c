#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>

#include "session/format.h"
#include "session/reader.h"
#include "session/writer.h"
#include "tests/unit/session_sample.h"
#include "tests/unit/suite.h"

#define AT(records, index) (&g_array_index(records, struct record, index))
#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "no '%s' in: %s", part, text)

/* Each test starts with a new session. */
static char *parent, *file;
static const char *folder;
static struct session_writer *writer;

static void start_session(uint64_t size_limit)
{
    writer = session_writer_create(parent, "app", size_limit, NULL);
    ck_assert_ptr_nonnull(writer);
    folder = session_writer_path(writer);
    file = g_build_filename(folder, SESSION_FILE, NULL);
}

static void end_session(void)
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

static GStatBuf status_of(const char *path)
{
    GStatBuf status;
    ck_assert_int_eq(g_stat(path, &status), 0);
    return status;
}

static void write_range(const GArray *records, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        session_writer_append(writer, AT(records, i));
    ck_assert(session_writer_flush(writer, NULL));
}

static void replace_file(const void *bytes, size_t size)
{
    ck_assert(g_file_set_contents_full(file, bytes, (gssize)size, 0, 0600, NULL));
}

static void assert_same(const struct record *got, const struct record *written)
{
    g_autofree char *got_text = got ? record_text(got) : NULL, *text = record_text(written);
    /* Check's own assertions cost a system call each, even when they hold. */
    if (!got || strcmp(got_text, text) != 0 || got->time != written->time / 1000 * 1000)
        ck_abort_msg("wrote %.200s, read %.200s", text, got ? got_text : "nothing");
}

/* Reads to the end, which must give a prefix of `records`; returns its length. */
static size_t read_prefix(struct session_reader *reader, const GArray *records,
                          enum session_state state)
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

static size_t open_and_read(const GArray *records, enum session_state state)
{
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    ck_assert_ptr_nonnull(reader);
    return read_prefix(reader, records, state);
}

static void assert_refused(const char *path, const char *reason)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(session_reader_open(path, &error));
    ASSERT_HAS(error->message, reason);
}

START_TEST(every_kind_and_random_events_read_back)
{
    /* The longest spans several chunks, and more blocks than the model remembers. */
    static const size_t EVENTS[] = {0, 100, 5000, 300000};
    g_autoptr(GArray) records = session_sample(_i, EVENTS[_i]);
    unsigned kinds = 0;
    for (size_t i = 0; i < records->len; i++)
        kinds |= 1U << AT(records, i)->kind;
    ck_assert_uint_eq(kinds, (2U << RECORD_END) - 2);
    write_range(records, 0, records->len);
    ck_assert_uint_eq(open_and_read(records, SESSION_WHOLE), records->len);
}
END_TEST

START_TEST(durations_add_up_in_each_ledger_and_progress_rises)
{
    g_autoptr(GArray) records = session_sample(9, 20000);
    write_range(records, 0, 7000);
    write_range(records, 7000, records->len);
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    uint64_t owed[3] = {0};
    double progress = session_reader_progress(reader);
    ck_assert_double_eq(progress, 0);
    for (size_t i = 0; i < records->len; i++) {
        const struct record *record = session_reader_next(reader);
        if (record->kind == RECORD_ALLOCATION) {
            uint64_t *debt = &owed[record->allocation.ledger];
            *debt += AT(records, i)->allocation.duration - record->allocation.duration;
            ck_assert_uint_lt(*debt, 1000);
        }
        ck_assert_double_gt(session_reader_progress(reader), progress);
        progress = session_reader_progress(reader);
    }
    ck_assert_double_eq(progress, 1);
}
END_TEST

START_TEST(time_never_runs_backwards)
{
    session_writer_append(writer, &(struct record){.kind = RECORD_LOSS, .time = 5000});
    session_writer_append(writer, &(struct record){.kind = RECORD_END, .time = 1000});
    ck_assert(session_writer_flush(writer, NULL));
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    ck_assert_uint_eq(session_reader_next(reader)->time, 5000);
    ck_assert_uint_eq(session_reader_next(reader)->time, 5000);
}
END_TEST

START_TEST(long_strings_are_cut_at_the_limits)
{
    g_autofree char *name = g_strnfill(64 * KIB, 'n'), *huge = g_strnfill(MIB, 'h');
    g_autofree struct source_location *locations = g_new(struct source_location, 5000);
    for (size_t i = 0; i < 5000; i++)
        locations[i] = (struct source_location){name, huge, i};
    session_writer_append(writer, &(struct record){RECORD_FRAME, .frame = {.id = 1}});
    session_writer_append(writer, &(struct record){RECORD_SYMBOL, .symbol = {1, 5000, locations}});
    ck_assert(session_writer_flush(writer, NULL));

    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    ck_assert_int_eq(session_reader_next(reader)->kind, RECORD_FRAME);
    const struct symbol_record *symbol = &session_reader_next(reader)->symbol;
    ck_assert_uint_eq(symbol->count, LOCATION_LIMIT);
    ck_assert(!strcmp(symbol->locations[0].function, name));
    ck_assert_uint_eq(strlen(symbol->locations[0].file), TEXT_LIMIT);
    ck_assert_str_eq(symbol->locations[LOCATION_LIMIT - 1].function, "");
    ck_assert_uint_eq(symbol->locations[LOCATION_LIMIT - 1].line, LOCATION_LIMIT - 1);
}
END_TEST

#define FIRST_CHUNK_RECORDS 40

/* Returns the file's bytes. */
static char *write_two_chunks(const GArray *records, size_t *boundary, size_t *size)
{
    write_range(records, 0, FIRST_CHUNK_RECORDS);
    *boundary = status_of(file).st_size;
    write_range(records, FIRST_CHUNK_RECORDS, records->len);
    char *bytes;
    ck_assert(g_file_get_contents(file, &bytes, size, NULL));
    return bytes;
}

START_TEST(every_prefix_opens)
{
    g_autoptr(GArray) records = session_sample(1, 60);
    size_t boundary, size;
    g_free(write_two_chunks(records, &boundary, &size));
    while (size--) {
        ck_assert_int_eq(truncate(file, (off_t)size), 0);
        ck_assert_uint_eq(open_and_read(records, SESSION_CUT),
                          size < boundary ? 0 : FIRST_CHUNK_RECORDS);
    }
}
END_TEST

static enum session_state final_state(void)
{
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    while (session_reader_next(reader))
        continue;
    return session_reader_state(reader, NULL);
}

/* The checksum covers unpacked bytes, and a rare change to packed ones leaves those as they were.
 */
START_TEST(no_flipped_byte_changes_a_record)
{
    g_autoptr(GArray) records = session_sample(2, 60);
    size_t boundary, size;
    g_autofree char *bytes = write_two_chunks(records, &boundary, &size);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (char)~bytes[i];
        replace_file(bytes, size);
        bytes[i] = (char)~bytes[i];
        if (i < sizeof(struct file_header))
            assert_refused(folder, "header is damaged");
        else if (final_state() == SESSION_WHOLE)
            ck_assert_uint_eq(open_and_read(records, SESSION_WHOLE), records->len);
        else
            ck_assert_uint_eq(open_and_read(records, SESSION_DAMAGED),
                              i < boundary ? 0 : FIRST_CHUNK_RECORDS);
    }
}
END_TEST

START_TEST(a_missing_chunk_is_damage)
{
    g_autoptr(GArray) records = session_sample(3, 60);
    size_t boundary, size, header = sizeof(struct file_header);
    g_autofree char *bytes = write_two_chunks(records, &boundary, &size);
    memmove(bytes + header, bytes + boundary, size - boundary);
    replace_file(bytes, header + size - boundary);
    ck_assert_uint_eq(open_and_read(records, SESSION_DAMAGED), 0);
}
END_TEST

/* Opens a file of one chunk, whose content is given unpacked. */
static struct session_reader *open_content(const uint8_t *content, size_t size)
{
    struct file_header header = file_header(1);
    struct buffer bytes = {0};
    put_bytes(&bytes, &header, sizeof header);
    append_chunk(&bytes, content, size);
    replace_file(bytes.data, bytes.size);
    g_free(bytes.data);
    return session_reader_open(folder, NULL);
}

static void assert_next(struct session_reader *reader, struct record record)
{
    assert_same(session_reader_next(reader), &record);
}

START_TEST(later_and_earlier_releases_are_understood)
{
    /* clang-format off */
    static const uint8_t CONTENT[] = {
        0, 12, 4, 1, 1, 17, 0, 0, 0, 0, 0, 0, 0, 2, /* a twelfth column */
        0, 0, 0, 0,   0,   5,
        99, 2, 0xff, 0xff,                          /* an unknown kind, which has the time */
        RECORD_LOSS, 3, 7, 0xff, 0xff,              /* unknown fields */
        RECORD_INFO, 2, 'k', 0,                     /* a missing field */
        RECORD_END, 2, 1, 2,
        0xff, 0xff,
    };
    /* clang-format on */
    OWNED(session_reader) *reader = open_content(CONTENT, sizeof CONTENT);
    assert_next(reader, (struct record){RECORD_LOSS, 5000, .loss = {7}});
    assert_next(reader, (struct record){RECORD_INFO, 5000, .info = {"k", ""}});
    assert_next(reader, (struct record){.kind = RECORD_END, .time = 5000});
    ck_assert_ptr_null(session_reader_next(reader));
    ck_assert_int_eq(session_reader_state(reader, NULL), SESSION_WHOLE);
}
END_TEST

/* Worked out from the man page. If this fails, sessions that users have kept no longer read. */
START_TEST(format_1_keeps_its_meaning)
{
    /* clang-format off */
    static const uint8_t CONTENT[] = {
        0, 11, 16, 1, 1, 8, 4, 2, 1, 9, 6, 1, 1,
        0, 0, 0xb8, 0x90, 0x80, 0x45, 0x46, 0x85, 0x84, 0x44, 0x40, 0x86, 0x80, 0x81, 0x40,
        0x88,
        2,   9,                        /* time */
        4, 2, 0, 50,   11, 2, 0, 1,    /* an image and a ledger */
        1, 100, 1, 2,   3, 2,   24,    /* context, stacks, size */
        0x80, 8, 0, 0, 1, 0, 0, 2, 4,  /* allocated */
        2, 2, 0x80, 0x80, 0x02, 3,     /* released */
        1,   3,                        /* duration */
    };
    /* clang-format on */
    static const int ADDRESSES[] = {4096,  4128,    4160,   -4096, -4128, 4096,   4128,
                                    -4128, -131072, 131072, 4192,  8,     -131056};
    OWNED(session_reader) *reader = open_content(CONTENT, sizeof CONTENT);
    assert_next(reader,
                (struct record){RECORD_IMAGE_START, .image_start = {1, 50, 0, 0, "", "", ""}});
    assert_next(reader, (struct record){RECORD_LEDGER, .ledger = {1, 1, LAYER_HEAP, ""}});
    for (size_t i = 0; i < G_N_ELEMENTS(ADDRESSES); i++) {
        struct record allocation = {RECORD_ALLOCATION, 9000,
                                    .allocation = {1, 50, 1, 0, ADDRESSES[i], 24}};
        struct record release = {RECORD_RELEASE, 9000, .release = {1, 50, -ADDRESSES[i], 0}};
        const struct record *record = session_reader_next(reader);
        assert_same(record, ADDRESSES[i] > 0 ? &allocation : &release);
        ck_assert(ADDRESSES[i] < 0 || record->allocation.duration == (i == 1 ? 3000 : 0));
    }
    assert_next(reader, (struct record){RECORD_ALLOCATION, 9000,
                                        .allocation = {1, 51, 1, 0, 16, .size = 24}});
}
END_TEST

static const struct record BROKEN_RULES[] = {
    {RECORD_NOTE, .note = {NOTE_NO_ALLOCATOR + 1, 0, ""}},
    {RECORD_IMAGE_START, .image_start = {3, 1, 3, IMAGE_FORKED, "", "", ""}},
    {RECORD_IMAGE_END, .image_end = {0, IMAGE_EXITED, 0}},
    {RECORD_MODULE, .module = {3, "", ""}},
    {RECORD_FRAME, .frame = {2, FRAME_RETURN, 0, 0}},
    {RECORD_SYMBOL, .symbol = {3, 0, NULL}},
    {RECORD_STACK, .stack = {6, 6, 1}},
    {RECORD_STACK, .stack = {6, 7, 1}},
    {RECORD_STACK, .stack = {6, 5, 0}},
    {RECORD_LEDGER, .ledger = {3, 1, LAYER_COUNT, ""}},
    {RECORD_ALLOCATION, .allocation = {.ledger = 3}},
    {RECORD_ALLOCATION, .allocation = {.ledger = 1, .stack = 6}},
    {RECORD_ALLOCATION, .allocation = {.ledger = 1, .flags = 4}},
    {RECORD_RELEASE, .release = {.ledger = 0}},
    {RECORD_FAILURE, .allocation = {.ledger = 1, .stack = 6}},
};

START_TEST(reading_stops_at_a_broken_rule)
{
    g_autoptr(GArray) records = session_sample(0, 0);
    g_array_insert_val(records, records->len - 1, BROKEN_RULES[_i]);
    write_range(records, 0, records->len);
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    ck_assert_uint_eq(read_prefix(reader, records, SESSION_DAMAGED), records->len - 2);
    session_reader_rewind(reader);
    ck_assert_uint_eq(read_prefix(reader, records, SESSION_DAMAGED), records->len - 2);
}
END_TEST

START_TEST(an_oversized_chunk_is_refused)
{
    g_autofree uint8_t *zeros = g_malloc0(CHUNK_LIMIT + 1);
    struct {
        struct file_header header;
        struct checked_number size;
    } start = {file_header(1), checked_number(CHUNK_LIMIT + 1)};
    replace_file(&start, sizeof start);
    OWNED(session_reader) *reader =
        _i ? open_content(zeros, CHUNK_LIMIT + 1) : session_reader_open(folder, NULL);
    const char *detail;
    ck_assert_ptr_null(session_reader_next(reader));
    ck_assert_int_eq(session_reader_state(reader, &detail), SESSION_DAMAGED);
    ASSERT_HAS(detail, "16 MiB");
}
END_TEST

START_TEST(what_cannot_be_read_is_refused_by_name)
{
    ck_assert(session_exists(folder));
    ck_assert(!session_exists(parent));
    assert_refused(parent, "is not a session");
    assert_refused(file, "is not a session");
    struct file_header header = file_header(2);
    replace_file(&header, sizeof header);
    assert_refused(folder, "format 2, newer than the format 1");
    unlink(file);
    ck_assert_int_eq(mkfifo(file, 0600), 0);
    assert_refused(folder, "is not a session");
}
END_TEST

START_TEST(a_growing_session_reads_the_same_after_a_rewind)
{
    g_autoptr(GArray) records = session_sample(4, 1000);
    ck_assert_uint_eq(open_and_read(records, SESSION_CUT), 0);
    write_range(records, 0, 300);
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    ck_assert_ptr_nonnull(session_reader_next(reader));
    session_reader_rewind(reader);
    write_range(records, 300, 600);
    ck_assert_uint_eq(read_prefix(reader, records, SESSION_CUT), 600);
    write_range(records, 600, records->len);
    ck_assert_ptr_null(session_reader_next(reader));
    session_reader_rewind(reader);
    ck_assert_uint_eq(read_prefix(reader, records, SESSION_CUT), 600);
    ck_assert_uint_eq(open_and_read(records, SESSION_WHOLE), records->len);
}
END_TEST

START_TEST(the_size_limit_leaves_room_to_close)
{
    uint64_t limit = 4 * KIB << (3 * _i);
    end_session();
    start_session(limit);
    g_autoptr(GArray) records = session_sample(5, limit);
    size_t taken = 0;
    while (!session_writer_full(writer))
        session_writer_append(writer, AT(records, taken++));
    session_writer_append(writer, &(struct record){RECORD_RELEASE, .release = {.ledger = 1}});
    for (unsigned i = 0; i < limit; i++) {
        char name[16];
        snprintf(name, sizeof name, "%x", i * 2654435761U);
        session_writer_append(
            writer, &(struct record){RECORD_SYMBOL,
                                     .symbol = {1, 1, &(struct source_location){name, "", i}}});
    }
    write_range(records, records->len - 1, records->len);
    ck_assert_uint_le(status_of(file).st_size, limit);

    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    for (size_t i = 0; i < taken; i++)
        assert_same(session_reader_next(reader), AT(records, i));
    ck_assert_int_eq(session_reader_next(reader)->kind, RECORD_SYMBOL);
    ck_assert_int_eq(final_state(), SESSION_WHOLE);
}
END_TEST

/* Check reports through a file, so no assertion may run under the limit. */
static void limit_files(rlim_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
}

START_TEST(a_failed_write_keeps_what_came_before)
{
    g_autoptr(GArray) records = session_sample(6, 1000);
    g_autoptr(GError) error = NULL;
    write_range(records, 0, 500);
    for (size_t i = 500; i < 900; i++)
        session_writer_append(writer, AT(records, i));
    limit_files(status_of(file).st_size + 20);
    bool flushed = session_writer_flush(writer, &error);
    limit_files(RLIM_INFINITY);
    ck_assert(!flushed && session_writer_failed(writer));
    ck_assert_int_eq(error->code, EFBIG);
    ASSERT_HAS(error->message, "another folder with -o");
    session_writer_append(writer, AT(records, 900));
    ck_assert(!session_writer_flush(writer, NULL));
    ck_assert_uint_eq(open_and_read(records, SESSION_CUT), 500);
}
END_TEST

START_TEST(a_session_that_cannot_start_leaves_nothing)
{
    g_autoptr(GError) no_room = NULL, no_folder = NULL, tiny = NULL;
    limit_files(0);
    struct session_writer *other = session_writer_create(parent, "other", 0, &no_room);
    limit_files(RLIM_INFINITY);
    ck_assert_ptr_null(other);
    ASSERT_HAS(no_room->message, g_strerror(EFBIG));
    ck_assert_ptr_null(session_writer_create(file, "other", 0, &no_folder));
    ASSERT_HAS(no_folder->message, "Not a directory; choose a folder");
    ck_assert_ptr_null(session_writer_create(parent, "other", 100, &tiny));
    ASSERT_HAS(tiny->message, "raise --max-session-size");
}
END_TEST

START_TEST(folders_are_private_distinct_and_safely_named)
{
    ck_assert_uint_eq(status_of(folder).st_mode & 0777, 0700);
    ck_assert_uint_eq(status_of(file).st_mode & 0777, 0600);
    g_autofree char *nested = g_build_filename(parent, "new", NULL);
    g_autofree char *name = g_strdup_printf("../a b\n\xff$%0300d", 0);
    struct session_writer *writers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        writers[i] = session_writer_create(nested, name, 0, NULL);
        const char *path = session_writer_path(writers[i]);
        ck_assert(
            g_regex_match_simple("/new/memtrace-a_b___0{58}-\\d{8}_\\d{6}(-\\d)?$", path, 0, 0));
        for (size_t j = 0; j < i; j++)
            ck_assert_str_ne(path, session_writer_path(writers[j]));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(writers); i++) {
        session_writer_discard(writers[i]);
        session_writer_free(writers[i]);
    }
    ck_assert_int_eq(rmdir(nested), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, every_kind_and_random_events_read_back, 0, 4);
    tcase_add_test(tests, durations_add_up_in_each_ledger_and_progress_rises);
    tcase_add_test(tests, time_never_runs_backwards);
    tcase_add_test(tests, long_strings_are_cut_at_the_limits);
    tcase_add_test(tests, every_prefix_opens);
    tcase_add_test(tests, no_flipped_byte_changes_a_record);
    tcase_add_test(tests, a_missing_chunk_is_damage);
    tcase_add_test(tests, later_and_earlier_releases_are_understood);
    tcase_add_test(tests, format_1_keeps_its_meaning);
    tcase_add_loop_test(tests, reading_stops_at_a_broken_rule, 0, G_N_ELEMENTS(BROKEN_RULES));
    tcase_add_loop_test(tests, an_oversized_chunk_is_refused, 0, 2);
    tcase_add_test(tests, what_cannot_be_read_is_refused_by_name);
    tcase_add_test(tests, a_growing_session_reads_the_same_after_a_rewind);
    tcase_add_loop_test(tests, the_size_limit_leaves_room_to_close, 0, 3);
    tcase_add_test(tests, a_failed_write_keeps_what_came_before);
    tcase_add_test(tests, a_session_that_cannot_start_leaves_nothing);
    tcase_add_test(tests, folders_are_private_distinct_and_safely_named);
}
