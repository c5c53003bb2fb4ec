/* The formats, and what the summary may and may not claim. */
#include <json-c/json.h>
#include <signal.h>
#include <string.h>

#include "base/units.h"
#include "output/tables/csv.h"
#include "output/tables/json.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define AWKWARD "=cmd(\"a\",b)\n\x1b[2J\xff"

static GPtrArray *sample_tables(void)
{
    GPtrArray *tables = tables_new();
    struct table *fields = tables_append(tables, "DETAILS", TABLE_FIELDS, TEXTS("Share", "Note"));
    g_autoptr(GPtrArray) notes = g_ptr_array_new();
    g_ptr_array_add(notes, "one");
    g_ptr_array_add(notes, "-two");
    table_put_hundredths(fields, 9905);
    table_put_list(fields, notes);

    struct table *rows = tables_add(tables, "ROWS", "NAME", "BYTES");
    table_add_hidden_columns(rows, "hidden");
    table_put_text(rows, AWKWARD);
    table_put_number(rows, UINT64_MAX);
    table_put_number(rows, 1);
    return tables;
}

static char *render(void (*write)(FILE *, const GPtrArray *))
{
    g_autoptr(GPtrArray) tables = sample_tables();
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    write(stream, tables);
    fclose(stream);
    return text;
}

START_TEST(csv_cells_stay_text)
{
    g_autofree char *text = render(csv_write_tables);
    ck_assert_str_eq(text,
                     "DETAILS\nShare:,\"99.05\"\nNote:,\"one\"\nNote:,\"'-two\"\n\n"
                     "ROWS\nNAME,BYTES\n"
                     "\"'=cmd(\"\"a\"\",b)\\x0a\\x1b[2J\xef\xbf\xbd\",18446744073709551615\n");
}
END_TEST

START_TEST(json_keeps_types_and_text)
{
    g_autofree char *text = render(json_write);
    json_object *parsed = json_tokener_parse(text);
    ck_assert_str_eq(
        json_object_to_json_string_ext(parsed, JSON_C_TO_STRING_PLAIN),
        "{\"DETAILS\":{\"Share\":99.05,\"Note\":[\"one\",\"-two\"]},\"ROWS\":[{\"NAME\":"
        "\"=cmd(\\\"a\\\",b)\\n\\u001b[2J\xef\xbf\xbd\",\"BYTES\":18446744073709551615}]}");
    json_object_put(parsed);
}
END_TEST

START_TEST(a_link_is_replaced_and_not_followed)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "report.csv", NULL);
    g_autoptr(GPtrArray) tables = sample_tables();
    ck_assert_int_eq(symlink("elsewhere", path), 0);
    ck_assert(csv_write_file(path, tables, NULL));
    ck_assert(!g_file_test(path, G_FILE_TEST_IS_SYMLINK));
    ck_assert_int_eq(unlink(path), 0);
    ck_assert_int_eq(rmdir(folder), 0);

    g_autoptr(GError) error = NULL;
    ck_assert(!csv_write_file(path, tables, &error));
    ck_assert_int_eq(error->code, ENOENT);
}
END_TEST

/* Image 1 has ledger 1, for its heap, and ledger 2, for its mappings. */
static struct made_up_session *start_process(enum image_origin origin)
{
    struct made_up_session *session = made_up_new(WHOLE_SESSION);
    made_up_info(session, INFO_THRESHOLD, "1024");
    made_up_ledger(session, made_up_image(session, 1, origin), LAYER_HEAP);
    made_up_ledger(session, 1, LAYER_MAPPING);
    return session;
}

static void allocate(struct made_up_session *session, uint32_t ledger, uint64_t size,
                     uint32_t flags)
{
    const char *frames =
        flags & BLOCK_BACKS_HEAP ? "sysmalloc <- main" : "evil\x1b[2J <- /bin/stripped! <- main";
    uint32_t stack = made_up_stack(session, frames, STACK_WHOLE);
    made_up_allocate(session,
                     (struct allocation_record){ledger, 1, stack, flags, size, .size = size});
}

static void read_memory(struct made_up_session *session, uint64_t rss, uint64_t private_dirty)
{
    struct process_memory_record memory = {1, rss, rss, rss, .private_dirty = private_dirty};
    made_up_feed(session, (struct record){RECORD_PROCESS_MEMORY, .process_memory = memory});
}

static bool summary_has(struct made_up_session *session, const char *words)
{
    g_autofree char *summary = made_up_summary(session);
    return strstr(summary, words);
}

START_TEST(untouched_memory_is_no_peak)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    read_memory(session, MIB, 0);
    allocate(session, 1, 700 * MIB, 0);
    read_memory(session, _i ? 690 * MIB : 22 * MIB, 0);
    ck_assert_int_eq(summary_has(session, "never touched"), !_i);
    ck_assert_int_eq(summary_has(session, "Peak      700.0 MiB"), _i);
    ck_assert(summary_has(session, "have no names"));
    ck_assert(!summary_has(session, "\x1b"));
}
END_TEST

START_TEST(rss_growth_is_attributed_to_its_causes)
{
    OWNED(made_up_session) *session = start_process(IMAGE_FORKED);
    read_memory(session, 50 * MIB, 0);
    allocate(session, 1, MIB, 0);
    allocate(session, 2, 90 * MIB, BLOCK_BACKS_HEAP);
    allocate(session, 2, 6 * MIB, 0);
    read_memory(session, 150 * MIB, 130 * MIB);

    const struct table *table = made_up_table(session, "RSS GROWTH");
    ck_assert_uint_eq(table_number(table, 1, "LIVE BLOCKS"), MIB);
    ck_assert_uint_eq(table_number(table, 1, "ALLOCATOR KEEPS"), 89 * MIB);
    ck_assert_uint_eq(table_number(table, 1, "MAPPINGS"), 6 * MIB);
    ck_assert_uint_eq(table_number(table, 1, "UNEXPLAINED"), 4 * MIB);
    ck_assert_uint_eq(table_number(table, 1, "COPY-ON-WRITE"), 30 * MIB);
}
END_TEST

START_TEST(rss_that_was_not_measured_is_given_no_cause)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    read_memory(session, MIB, 0);
    allocate(session, 1, _i ? 80 * MIB : 10 * MIB, 0);
    read_memory(session, 90 * MIB, 0);
    made_up_end_image(session, 1, IMAGE_KILLED);
    ck_assert_int_eq(summary_has(session, "--snapshot-every"), !_i);
}
END_TEST

START_TEST(swap_is_named_where_it_matters)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    struct resident_record resident = {{100 * MIB}, .swap = _i ? 50 * MIB : MIB};
    made_up_feed(session, (struct record){RECORD_HEAP_SNAPSHOT, .heap_snapshot = {1, .doubt = ""}});
    made_up_feed(session, (struct record){RECORD_RESIDENT, .resident = resident});
    ck_assert_int_eq(summary_has(session, "is in swap"), _i);
}
END_TEST

START_TEST(mappings_that_outweigh_the_heap_are_placed_too)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    read_memory(session, MIB, 0);
    allocate(session, 1, 10 * MIB, 0);
    allocate(session, 2, 12 * MIB, BLOCK_BACKS_HEAP);
    allocate(session, 2, 90 * MIB, 0);
    read_memory(session, _i ? 100 * MIB : 15 * MIB, 0);
    const struct table *findings = made_up_table(session, "FINDINGS");
    ck_assert_str_eq(table_text(findings, 0, "KIND"), "peak");
    ck_assert_str_eq(table_text(findings, 0, "LAYER"), _i ? "mapping" : "heap");
}
END_TEST

START_TEST(a_rise_is_called_a_leak_only_if_it_counts_beside_the_peak)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    allocate(session, 1, _i ? MIB : 30 * MIB, 0);
    uint32_t stack = made_up_stack(session, "rise <- main", STACK_WHOLE);
    for (uint64_t block = 1; block <= 40; block++, session->time += 50 * NS_PER_MS)
        made_up_allocate(session,
                         (struct allocation_record){1, 1, stack, 0, block, .size = 4 * KIB});
    ck_assert_str_eq(table_text(made_up_table(session, "GROWTH"), 0, "VERDICT"), "growing");
    ck_assert_int_eq(summary_has(session, "1. Growing"), _i);
    ck_assert_int_eq(summary_has(session, "No leak"), false);
}
END_TEST

START_TEST(stacks_of_one_line_rank_together)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    const char *const stacks[] = {"xmalloc <- load <- main", "strdup <- load <- main",
                                  "table#20 <- main"};
    for (uint64_t i = 0; i < 3; i++)
        made_up_allocate(session, (struct allocation_record){
                                      1, 1, made_up_stack(session, stacks[i], STACK_WHOLE), 0,
                                      i + 1, .size = i < 2 ? 2 * MIB : 3 * MIB});
    const struct table *lines = made_up_table(session, "BY LINE");
    ck_assert_uint_eq(table_rows(lines), 2);
    ck_assert_str_eq(table_text(lines, 0, "SOURCE"), "/src/app.c:7");
    ck_assert_uint_eq(table_number(lines, 0, "PEAK BYTES"), 4 * MIB);
    ck_assert_uint_eq(table_number(lines, 0, "STACKS"), 2);
    ck_assert(summary_has(session, "4.0 MiB  app.c:7  load <- main"));
}
END_TEST

START_TEST(lines_that_do_not_fit_are_counted)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    for (uint64_t line = 1; line <= 12; line++) {
        g_autofree char *stack = g_strdup_printf("load#%u <- main", (unsigned)line);
        made_up_allocate(
            session, (struct allocation_record){1, 1, made_up_stack(session, stack, STACK_WHOLE), 0,
                                                line, .size = line * MIB});
    }
    ck_assert(summary_has(session, "12.0 MiB  app.c:12"));
    ck_assert(summary_has(session, "and 7 more lines"));
}
END_TEST

START_TEST(no_leak_is_said_only_of_a_heap_that_was_traced)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    if (_i)
        made_up_feed(session,
                     (struct record){RECORD_NOTE, .note = {NOTE_NO_ALLOCATOR, 1, "No malloc."}});
    ck_assert_int_eq(summary_has(session, "No leak was seen in blocks of 1.0 KiB or more"), !_i);
    ck_assert_int_eq(summary_has(session, "Note: No malloc."), _i);
}
END_TEST

START_TEST(a_signal_is_named)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    uint32_t child = made_up_image(session, 2, IMAGE_FORKED);
    made_up_feed(session,
                 (struct record){RECORD_IMAGE_END, .image_end = {child, IMAGE_KILLED, SIGABRT}});
    made_up_feed(session,
                 (struct record){RECORD_IMAGE_END, .image_end = {1, IMAGE_KILLED, SIGSEGV}});
    ck_assert(summary_has(session, " s, killed by SIGSEGV\n"));
    ck_assert(summary_has(session, "(PID 2) was killed by SIGABRT."));
}
END_TEST

START_TEST(lost_events_make_leaks_uncertain)
{
    OWNED(made_up_session) *session = start_process(IMAGE_LAUNCHED);
    allocate(session, 1, MIB, 0);
    made_up_feed(session, (struct record){RECORD_LOSS, .loss = {1200}});
    ck_assert(summary_has(session, "INCOMPLETE: 1,200 events were lost"));
    ck_assert(summary_has(session, "uncertain"));
    ck_assert_str_eq(table_text(made_up_table(session, "PROFILE DETAILS"), 0, "Complete"), "no");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, csv_cells_stay_text);
    tcase_add_test(tests, json_keeps_types_and_text);
    tcase_add_test(tests, a_link_is_replaced_and_not_followed);
    tcase_add_loop_test(tests, untouched_memory_is_no_peak, 0, 2);
    tcase_add_test(tests, rss_growth_is_attributed_to_its_causes);
    tcase_add_loop_test(tests, rss_that_was_not_measured_is_given_no_cause, 0, 2);
    tcase_add_loop_test(tests, swap_is_named_where_it_matters, 0, 2);
    tcase_add_loop_test(tests, mappings_that_outweigh_the_heap_are_placed_too, 0, 2);
    tcase_add_loop_test(tests, a_rise_is_called_a_leak_only_if_it_counts_beside_the_peak, 0, 2);
    tcase_add_test(tests, stacks_of_one_line_rank_together);
    tcase_add_test(tests, lines_that_do_not_fit_are_counted);
    tcase_add_test(tests, a_signal_is_named);
    tcase_add_loop_test(tests, no_leak_is_said_only_of_a_heap_that_was_traced, 0, 2);
    tcase_add_test(tests, lost_events_make_leaks_uncertain);
}
