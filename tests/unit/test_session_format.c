/* The reader on files that are cut, damaged, or from another release. */
#include "tests/unit/session_fixture.h"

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
        struct record release = {RECORD_RELEASE, 9000, .release = {1, 50, -ADDRESSES[i], 0, 0}};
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
    {RECORD_ALLOCATION, .allocation = {.ledger = 1, .flags = ALL_BLOCK_FLAGS + 1}},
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
    struct file_header header = file_header(3);
    replace_file(&header, sizeof header);
    assert_refused(folder, "format 3, newer than the format 2");
    unlink(file);
    ck_assert_int_eq(mkfifo(file, 0600), 0);
    assert_refused(folder, "is not a session");
}
END_TEST

void add_tests(TCase *tests)
{
    add_session_fixture(tests);
    tcase_add_test(tests, every_prefix_opens);
    tcase_add_test(tests, no_flipped_byte_changes_a_record);
    tcase_add_test(tests, a_missing_chunk_is_damage);
    tcase_add_test(tests, later_and_earlier_releases_are_understood);
    tcase_add_test(tests, format_1_keeps_its_meaning);
    tcase_add_loop_test(tests, reading_stops_at_a_broken_rule, 0, G_N_ELEMENTS(BROKEN_RULES));
    tcase_add_loop_test(tests, an_oversized_chunk_is_refused, 0, 2);
    tcase_add_test(tests, what_cannot_be_read_is_refused_by_name);
}
