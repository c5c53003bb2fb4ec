/* BY MODULE and the tensors of findings, on made-up sessions. */
#include <string.h>

#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define POOL 1

static struct made_up_session *begin(bool page)
{
    struct made_up_session *session = made_up_new_with(WHOLE_SESSION, page);
    made_up_ledger(session, made_up_image(session, 1, IMAGE_LAUNCHED), LAYER_POOL);
    return session;
}

static uint32_t string(struct made_up_session *session, const char *text)
{
    uint32_t id = session->replay->catalog.texts->len;
    made_up_feed(session, (struct record){RECORD_STRING, .string = {id, text}});
    return id;
}

static void describe(struct made_up_session *session, uint64_t address, enum tensor_role role,
                     const char *path)
{
    uint32_t operator_name = string(session, "aten::mm"), module_path = string(session, path);
    made_up_feed(session, (struct record){RECORD_TENSOR, .tensor = {POOL, role, operator_name,
                                                                    module_path, address}});
}

static void allocate(struct made_up_session *session, uint64_t address, uint64_t size)
{
    uint32_t stack = made_up_stack(session, "forward@model.py", STACK_WHOLE);
    made_up_allocate(session, (struct allocation_record){POOL, 1, stack, 0, address, .size = size});
}

static void add(struct made_up_session *session, uint64_t address, uint64_t size,
                enum tensor_role role, const char *path)
{
    allocate(session, address, size);
    describe(session, address, role, path);
}

/* Each row as its path, weights, gradients and activations. */
static void assert_rows(struct made_up_session *session, const char *expected)
{
    const struct table *table = made_up_table(session, "BY MODULE");
    g_autoptr(GString) rows = g_string_new(NULL);
    for (size_t row = 0; row < table_rows(table); row++)
        g_string_append_printf(rows, "%s %lu %lu %lu; ", table_text(table, row, "MODULE PATH"),
                               table_number(table, row, "WEIGHT BYTES"),
                               table_number(table, row, "GRADIENT BYTES"),
                               table_number(table, row, "ACTIVATION BYTES"));
    ck_assert_str_eq(rows->str, expected);
}

START_TEST(only_the_peak_counts_however_late_its_labels_come)
{
    struct made_up_session *session = begin(false);
    add(session, 0x1000, 50, TENSOR_ACTIVATION, "[Net].early");
    made_up_release(session, POOL, 0x1000);
    add(session, 0x1000, 10, TENSOR_WEIGHT, "[Net].a.b");
    add(session, 0x2000, 100, TENSOR_ACTIVATION, "[Net].a");
    add(session, 0x3000, 1, TENSOR_ACTIVATION, "");
    add(session, 0x4000, 2, TENSOR_WEIGHT, "[Other].a");
    add(session, 0x5000, 4, TENSOR_NO_ROLE, "");
    allocate(session, 0x6000, 20);
    made_up_release(session, POOL, 0x2000);
    add(session, 0x2000, 30, TENSOR_ACTIVATION, "[Net].late");
    describe(session, 0x6000, TENSOR_GRADIENT, "[Net].a.b");
    assert_rows(session, "[Net] 10 20 100; a 10 20 100; a.b 10 20 0; [Other] 2 0 0; "
                         "[Other].a 2 0 0; [no module] 0 0 1; ");
    made_up_free(session);
}
END_TEST

START_TEST(a_finding_names_tensors_only_if_they_are_most_of_it)
{
    struct made_up_session *session = begin(false);
    add(session, 0x1000, 100, TENSOR_ACTIVATION, "[Net].a");
    add(session, 0x2000, 300, TENSOR_ACTIVATION, "[Net].b");
    made_up_feed(session,
                 (struct record){RECORD_TENSOR_TYPE,
                                 .tensor_type = {POOL, string(session, "int8[300]"), 0x2000}});
    allocate(session, 0x3000, _i ? 600 : 100);
    ck_assert_str_eq(table_text(made_up_table(session, "FINDINGS"), 0, "MODULE PATH"),
                     _i ? "" : "b");
    g_autofree char *summary = made_up_summary(session);
    ck_assert_msg(!strstr(summary, "80% is 2 tensors from aten::mm, such as int8[300] in b") == _i,
                  "%s", summary);
    made_up_free(session);
}
END_TEST

START_TEST(the_page_keeps_the_largest_of_too_many_modules)
{
    struct made_up_session *session = begin(true);
    uint32_t stack = made_up_stack(session, "forward@model.py", STACK_WHOLE);
    for (uint64_t i = 1; i <= 20100; i++) {
        g_autofree char *path = g_strdup_printf("[Net].%lu", i);
        made_up_allocate(session, (struct allocation_record){POOL, 1, stack, 0, i << 12,
                                                             .size = i == 20100 ? 9 : 8});
        describe(session, i << 12, TENSOR_WEIGHT, path);
    }
    const struct table *table = made_up_table(session, "modules");
    ck_assert_uint_eq(table_rows(table), 20000);
    ck_assert_uint_eq(table->omitted, 101);
    ck_assert_str_eq(table_text(table, 19999, "name"), "20100");
    ck_assert_uint_eq(table_rows(made_up_table(session, "BY MODULE")), 20101);
    g_autofree char *summary = made_up_summary(session);
    ck_assert_msg(strstr(summary, "on host: 157.0 KiB [Net]."), "%s", summary);
    made_up_free(session);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_the_peak_counts_however_late_its_labels_come);
    tcase_add_loop_test(tests, a_finding_names_tensors_only_if_they_are_most_of_it, 0, 2);
    tcase_add_test(tests, the_page_keeps_the_largest_of_too_many_modules);
}
