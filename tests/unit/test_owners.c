/* DECOMPOSITION and WATCH, on made-up sessions. */
#include <string.h>

#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

static struct made_up_session *begin(void)
{
    struct made_up_session *session = made_up_new(WHOLE_SESSION);
    made_up_image(session, 1, IMAGE_LAUNCHED);
    return session;
}

static uint32_t ledger_on_device(struct made_up_session *session, enum layer layer)
{
    uint32_t id = session->replay->ledgers->len;
    made_up_feed(session, (struct record){RECORD_LEDGER, .ledger = {id, 1, layer, "cuda:0"}});
    return id;
}

static void allocate(struct made_up_session *session, uint32_t ledger, uint64_t address,
                     uint64_t size, const char *stack)
{
    made_up_allocate(session, (struct allocation_record){ledger, 1,
                                                         made_up_stack(session, stack, STACK_WHOLE),
                                                         0, address, .size = size});
}

static void label(struct made_up_session *session, uint32_t ledger, uint64_t address,
                  const char *owner)
{
    uint32_t id = session->replay->catalog.texts->len;
    made_up_feed(session, (struct record){RECORD_STRING, .string = {id, owner}});
    made_up_feed(session, (struct record){RECORD_OWNER, .owner = {ledger, id, address}});
}

static void end_step(struct made_up_session *session)
{
    made_up_feed(session, (struct record){RECORD_MARK, .mark = {MARK_STEP, 1}});
}

/* Each row as its step, owner, bytes at the peak and bytes at the end. */
static void assert_rows(struct made_up_session *session, const char *expected)
{
    const struct table *table = made_up_table(session, "DECOMPOSITION");
    g_autoptr(GString) rows = g_string_new(NULL);
    for (size_t row = 0; row < table_rows(table); row++)
        g_string_append_printf(rows, "%lu %s %lu %lu; ", table_number(table, row, "STEP"),
                               table_text(table, row, "OWNER"),
                               table_number(table, row, "BYTES AT PEAK"),
                               table_number(table, row, "BYTES AT END"));
    ck_assert_str_eq(rows->str, expected);
}

static void assert_summary_has(struct made_up_session *session, const char *text)
{
    g_autofree char *summary = made_up_summary(session);
    ck_assert_msg(strstr(summary, text), "no '%s' in:\n%s", text, summary);
}

START_TEST(late_label_holds_from_the_allocation)
{
    OWNED(made_up_session) *session = begin();
    uint32_t pool = ledger_on_device(session, LAYER_POOL);
    allocate(session, pool, 1, 100, "main");
    allocate(session, pool, 2, 900, "main");
    made_up_release(session, pool, 2);
    allocate(session, pool, 2, 20, "main");
    end_step(session);
    allocate(session, pool, 3, 3, "main");
    label(session, pool, 1, OWNER_WEIGHT);
    label(session, pool, 2, OWNER_GRADIENT);
    label(session, pool, 3, OWNER_OPTIMIZER_STATE);
    assert_rows(session, "0 app 900 0; 0 weight 100 100; 0 gradient 0 20; 0 optimizer_state 0 3; "
                         "1 app 900 0; 1 weight 100 100; 1 gradient 0 20; "
                         "2 weight 100 100; 2 gradient 20 20; 2 optimizer_state 3 3; ");
}
END_TEST

static const char *const LABELS[][3] = {
    {"mine", OWNER_WEIGHT, "mine"},
    {OWNER_WEIGHT, "mine", "mine"},
    {"mine", "yours", "yours"},
    {OWNER_ACTIVATION, OWNER_GRADIENT, OWNER_GRADIENT},
    {OWNER_WEIGHT, OWNER_ACTIVATION, OWNER_WEIGHT},
};

START_TEST(users_label_comes_first)
{
    OWNED(made_up_session) *session = begin();
    uint32_t pool = ledger_on_device(session, LAYER_POOL);
    allocate(session, pool, 1, 100, "main");
    label(session, pool, 1, LABELS[_i][0]);
    label(session, pool, 1, LABELS[_i][1]);
    label(session, pool, 2, "of no block");
    const struct table *table = made_up_table(session, "DECOMPOSITION");
    ck_assert_str_eq(table_text(table, 0, "OWNER"), LABELS[_i][2]);
    ck_assert_uint_eq(table_number(table, 0, "BYTES AT PEAK"), 100);
}
END_TEST

START_TEST(libraries_and_overheads)
{
    OWNED(made_up_session) *session = begin();
    session->options.analyses = ANALYSIS_DECOMPOSE;
    if (_i)
        made_up_info(session, INFO_ATTACHED_PID, "1");
    uint32_t pool = ledger_on_device(session, LAYER_POOL);
    uint32_t device = ledger_on_device(session, LAYER_DEVICE);
    allocate(session, ledger_on_device(session, LAYER_DRIVER), 1, 1000, "main");
    allocate(session, device, 1, 600, "libcudart.so.13!cudaMalloc <- libc10_cuda.so!grow <- main");
    allocate(session, device, 2, 50, "libcudart.so.13!cudaMalloc <- libnccl.so.2!init <- main");
    made_up_feed(session, (struct record){RECORD_RESERVE, .reserve = {pool, 600}});
    allocate(session, pool, 1, 400, "libc10_cuda.so!take <- libtorch_cuda.so!empty <- main");
    assert_rows(session, _i ? "0 libtorch_cuda.so 400 400; 0 libc10_cuda.so 600 600; "
                              "0 libnccl.so.2 50 50; "
                            : "0 libtorch_cuda.so 400 400; 0 pool reserve 200 200; "
                              "0 libc10_cuda.so 600 600; 0 libnccl.so.2 50 50; "
                              "0 driver overhead 350 350; ");
    assert_summary_has(session, _i ? "is missing" : "600 B libc10_cuda.so, 50 B libnccl.so.2.");
}
END_TEST

START_TEST(endless_labels_make_few_rows)
{
    OWNED(made_up_session) *session = begin();
    uint32_t pool = ledger_on_device(session, LAYER_POOL);
    for (int i = 1; i <= 1000; i++) {
        g_autofree char *name = g_strdup_printf("batch %d", i);
        allocate(session, pool, i, 1, "main");
        label(session, pool, i, i < 1000 ? name : OWNER_WEIGHT);
    }
    const struct table *table = made_up_table(session, "DECOMPOSITION");
    ck_assert_uint_eq(table_rows(table), 256);
    ck_assert_str_eq(table_text(table, 0, "OWNER"), "[further labels]");
    ck_assert_uint_eq(table_number(table, 0, "BYTES AT PEAK"), 1000 - 255);
    ck_assert_str_eq(table_text(table, 255, "OWNER"), OWNER_WEIGHT);
}
END_TEST

START_TEST(says_why_there_is_no_result)
{
    OWNED(made_up_session) *session = begin();
    session->options.analyses = ANALYSIS_DECOMPOSE;
    made_up_info(session, INFO_WATCH, "addmm:7,relu");
    if (_i)
        made_up_feed(session, (struct record){RECORD_WATCH, .watch = {WATCH_BEGUN, 1}});
    assert_summary_has(session, "no pool or device block");
    assert_summary_has(session, _i ? "no change to a watched tensor" : "nothing was watched");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, late_label_holds_from_the_allocation);
    tcase_add_loop_test(tests, users_label_comes_first, 0, G_N_ELEMENTS(LABELS));
    tcase_add_loop_test(tests, libraries_and_overheads, 0, 2);
    tcase_add_test(tests, endless_labels_make_few_rows);
    tcase_add_loop_test(tests, says_why_there_is_no_result, 0, 2);
}
