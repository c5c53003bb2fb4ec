/* What the writer makes, as the reader sees it. */
#include <signal.h>
#include <sys/resource.h>

#include "tests/unit/session_fixture.h"

START_TEST(every_kind_and_random_events_read_back)
{
    /* The longest spans several chunks, and more blocks than the model remembers. */
    static const size_t EVENTS[] = {0, 100, 5000, 300000};
    g_autoptr(GArray) records = session_sample(_i, EVENTS[_i]);
    uint64_t kinds = 0;
    for (size_t i = 0; i < records->len; i++)
        kinds |= UINT64_C(1) << AT(records, i)->kind;
    /* A reader takes in the others itself. */
    kinds |= UINT64_C(1) << RECORD_FORGET | UINT64_C(1) << RECORD_KEPT_IDS;
    ck_assert_uint_eq(kinds, (UINT64_C(2) << RECORD_SITE_TOTALS) - 2);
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
    session_writer_append(writer, &(struct record){RECORD_MARK, .mark = {MARK_STEP, 1}});
    session_writer_append(writer, &(struct record){RECORD_PAUSE, .pause = {1, 1}});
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
    ck_assert_str_eq(session_reader_next(reader)->info.key, INFO_SESSION_CUT);
    ck_assert_int_eq(session_reader_next(reader)->note.kind, NOTE_GAP);
    ck_assert_int_eq(session_reader_next(reader)->kind, RECORD_PAUSE);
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
    add_session_fixture(tests);
    tcase_add_loop_test(tests, every_kind_and_random_events_read_back, 0, 4);
    tcase_add_test(tests, durations_add_up_in_each_ledger_and_progress_rises);
    tcase_add_test(tests, time_never_runs_backwards);
    tcase_add_test(tests, long_strings_are_cut_at_the_limits);
    tcase_add_test(tests, a_growing_session_reads_the_same_after_a_rewind);
    tcase_add_loop_test(tests, the_size_limit_leaves_room_to_close, 0, 3);
    tcase_add_test(tests, a_failed_write_keeps_what_came_before);
    tcase_add_test(tests, a_session_that_cannot_start_leaves_nothing);
    tcase_add_test(tests, folders_are_private_distinct_and_safely_named);
}
