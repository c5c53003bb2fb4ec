/* One file and one registration are all that an analysis needs to appear in every output. */
#include <glib/gstdio.h>
#include <libdeflate.h>
#include <string.h>

#include "analyzers/core/stack_section.h"
#include "output/html/page.h"
#include "output/tables/csv.h"
#include "output/tables/json.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define ASSERT_HAS(text, part) ck_assert_msg(strstr(text, part), "no '%s' in: %s", part, text)
#define SENTENCE "Odd sizes: 2 blocks from one stack."

/* The analysis: which stacks allocate blocks of an odd size. */

static void *start(struct analysis *analysis)
{
    return ANALYSIS_SLOTS(analysis, struct amount);
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    if (change->cause == CHANGE_ALLOCATED && change->bytes % 2)
        amount_add(SLOT(state, struct amount, change->block->site),
                   (struct amount){1, change->bytes});
}

static void measure(G_GNUC_UNUSED const struct analysis *analysis, void *state, uint32_t site,
                    struct stack_row *row)
{
    row->amount = *SLOT(state, struct amount, site);
}

static void finish(void *state, struct analysis *analysis)
{
    const struct stack_section *section =
        stack_section_sum(analysis, (struct stack_section){.title = "ODD SIZES"}, measure, state);
    const struct stack_row *row = STACK_ROW(section, 0);
    analysis_add_finding(analysis, FINDING_WASTE, row->ledger, row->stack, row->amount.bytes,
                         "Odd sizes: %s blocks from one stack.", COUNT_TEXT(row->amount.count));
}

static const struct analyzer odd_sizes_analyzer = {
    .start = start, .changed = changed, .finish = finish};

/* The tests. */

static struct made_up_session *session;

static void set_up(void)
{
    session = made_up_new_with(WHOLE_SESSION, true);
    analysis_register(session->analysis, &odd_sizes_analyzer);
    uint32_t ledger =
        made_up_ledger(session, made_up_image(session, 7, IMAGE_LAUNCHED), LAYER_HEAP);
    uint32_t odd = made_up_stack(session, "odd <- main", STACK_WHOLE);
    uint32_t even = made_up_stack(session, "even <- main", STACK_WHOLE);
    made_up_allocate(session, (struct allocation_record){ledger, 1, odd, 0, 0x1000, .size = 101});
    made_up_allocate(session, (struct allocation_record){ledger, 1, odd, 0, 0x2000, .size = 201});
    made_up_allocate(session, (struct allocation_record){ledger, 1, even, 0, 0x3000, .size = 900});
    ck_assert(made_up_table(session, "ODD SIZES"));
}

static void tear_down(void)
{
    made_up_free(session);
}

static char *render(void (*write)(FILE *, const GPtrArray *))
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    write(stream, session->analysis->tables);
    fclose(stream);
    return text;
}

/* The JSON inside a page that has been written. */
static char *page_data(void)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL), *page = NULL;
    g_autofree char *path = g_build_filename(folder, "report.html", NULL);
    ck_assert(page_write(path, "report", session->analysis->tables, NULL));
    ck_assert(g_file_get_contents(path, &page, NULL, NULL));
    ck_assert_int_eq(g_unlink(path) | g_rmdir(folder), 0);

    char *packed = strstr(page, "H4sI"); /* how gzip begins, in base64 */
    packed[strcspn(packed, "<")] = '\0';
    gsize size;
    g_base64_decode_inplace(packed, &size);
    char *json = g_malloc0(MIB);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    ck_assert_int_eq(libdeflate_gzip_decompress(decompressor, packed, size, json, MIB - 1, &size),
                     LIBDEFLATE_SUCCESS);
    libdeflate_free_decompressor(decompressor);
    return json;
}

START_TEST(its_finding_is_typed)
{
    const struct finding *finding = findings_find(session->analysis->findings, TOPIC_ANALYSIS);
    ck_assert_int_eq(finding->kind, FINDING_WASTE);
    ck_assert_int_eq(finding->ledger->layer, LAYER_HEAP);
    ck_assert_uint_eq(finding->bytes, 302);
    ck_assert_uint_eq(finding->stack, replay_site(session->replay, 1)->stack);
}
END_TEST

START_TEST(it_is_in_the_summary)
{
    g_autofree char *text = made_up_summary(session);
    ASSERT_HAS(text, "1. Waste     " SENTENCE "\n             app.c:7  odd <- main\n");
}
END_TEST

START_TEST(it_is_in_the_csv)
{
    g_autofree char *text = render(csv_write_tables);
    ASSERT_HAS(text, "ODD SIZES\nFUNCTION,SOURCE,MODULE,PID,LAYER,DEVICE,COUNT,BYTES,CALL STACK\n"
                     "odd,/src/app.c:7,app,7,heap,host,2,302,odd <- main\n\n");
    ASSERT_HAS(text,
               "\n" SENTENCE ",odd,/src/app.c:7,7,odd <- main,other,heap,host,302,0,no,,,,\n");
}
END_TEST

START_TEST(it_is_in_the_json)
{
    g_autofree char *text = render(json_write);
    ASSERT_HAS(text, "\"ODD SIZES\": [\n  {\"FUNCTION\":\"odd\"");
    ASSERT_HAS(text, "{\"FINDING\":\"" SENTENCE "\",\"FUNCTION\":\"odd\"");
}
END_TEST

START_TEST(it_is_on_the_page)
{
    g_autofree char *text = page_data();
    ASSERT_HAS(text, "{\"title\":\"ODD SIZES\"");
    ASSERT_HAS(text, "\"Waste\",\"" SENTENCE "\",\"odd\",\"/src/app.c:7\",");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, its_finding_is_typed);
    tcase_add_test(tests, it_is_in_the_summary);
    tcase_add_test(tests, it_is_in_the_csv);
    tcase_add_test(tests, it_is_in_the_json);
    tcase_add_test(tests, it_is_on_the_page);
}
