/* The accelerator sections and their part of the summary, on made-up sessions. */
#include <string.h>

#include "base/units.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

static struct made_up_session *begin(struct window window)
{
    struct made_up_session *session = made_up_new(window);
    made_up_image(session, 1, IMAGE_LAUNCHED);
    return session;
}

static uint32_t ledger_on(struct made_up_session *session, enum layer layer, const char *device)
{
    uint32_t id = session->replay->ledgers->len;
    made_up_feed(session, (struct record){RECORD_LEDGER, .ledger = {id, 1, layer, device}});
    return id;
}

/* A millisecond later, in a call that took `duration`. */
static void allocate(struct made_up_session *session, uint32_t ledger, uint64_t address,
                     uint64_t size, uint32_t flags, uint64_t duration)
{
    session->time += NS_PER_MS;
    made_up_allocate(session, (struct allocation_record){ledger, 1, STACK_WHOLE, flags, address,
                                                         size, .duration = duration});
}

static void refuse(struct made_up_session *session, uint32_t ledger, uint32_t stack)
{
    made_up_feed(session, (struct record){RECORD_FAILURE,
                                          .allocation = {ledger, 1, stack, .size = 900 * MIB}});
}

static void assert_summary_has(struct made_up_session *session, const char *text)
{
    g_autofree char *summary = made_up_summary(session);
    ck_assert_msg(strstr(summary, text), "no '%s' in:\n%s", text, summary);
}

START_TEST(endless_failures_make_few_rows)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t ledger = ledger_on(session, _i ? LAYER_MAPPING : LAYER_HEAP, "host");
    for (uint64_t i = 1; i <= 10000; i++)
        allocate(session, ledger, i * MIB, MIB - i, 0, 0);
    uint32_t retry = made_up_stack(session, "retry <- main", STACK_WHOLE);
    for (int i = 0; i < 1000000; i++)
        refuse(session, ledger, retry);
    for (int i = 0; i < 100; i++) {
        g_autofree char *name = g_strdup_printf("other_%d", i);
        refuse(session, ledger, made_up_stack(session, name, STACK_WHOLE));
    }
    const struct table *table = made_up_table(session, "OUT OF MEMORY");
    ck_assert_uint_eq(table_rows(table), 16 * 21UL);
    ck_assert_uint_eq(table_number(table, 0, "COUNT"), 1000000);
    for (size_t i = 0; i < 10; i++) {
        ck_assert_uint_eq(table_number(table, 1 + i, "BYTES"), MIB - 1 - i);
        ck_assert_uint_eq(table_number(table, 11 + i, "BYTES"), MIB - 10000 + i);
    }
    g_autofree char *summary = made_up_summary(session);
    ck_assert_int_eq(!strstr(summary, "OUT OF MEMORY"), _i);
}
END_TEST

START_TEST(driver_peak_counts_the_call_that_made_it)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t driver = ledger_on(session, LAYER_DRIVER, _i ? "drm:card0" : "cuda:0");
    uint32_t api = ledger_on(session, LAYER_DEVICE, "cuda:0");
    allocate(session, ledger_on(session, LAYER_DEVICE, "host"), 9, MIB, 0, 0);
    allocate(session, driver, 1, 300 * MIB, 0, 0);
    allocate(session, api, 1, 50 * MIB, BLOCK_MANAGED, 0);
    allocate(session, driver, 2, 100 * MIB, 0, 0);
    allocate(session, api, 2, 90 * MIB, 0, 2 * NS_PER_MS);
    made_up_release(session, api, 2);
    made_up_release(session, driver, 2);
    allocate(session, api, 3, MIB, 0, 0);
    const struct table *table = made_up_table(session, "DRIVER MEMORY");
    ck_assert_uint_eq(table_number(table, 0, "UNEXPLAINED AT PEAK"), 310 * MIB);
    ck_assert_uint_eq(table_number(table, 0, "UNEXPLAINED AT END"), 299 * MIB);
    assert_summary_has(session, "no API call: 310.0 MiB of 400.0 MiB");
    assert_summary_has(session, "  device host ");
    assert_summary_has(session, "Peak      140.0 MiB of device cuda:0 memory");
}
END_TEST

START_TEST(driver_memory_is_not_guessed_at)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    made_up_info(session, INFO_LAYERS, _i ? "driver" : "device,driver");
    allocate(session, ledger_on(session, LAYER_DRIVER, "drm:card0"), 1, MIB, 0, 0);
    allocate(session, ledger_on(session, LAYER_DEVICE, "opencl:0"), 1, KIB, 0, 0);
    allocate(session, ledger_on(session, LAYER_DEVICE, "opencl:1"), 2, KIB, 0, 0);
    const struct table *table = made_up_table(session, "DRIVER MEMORY");
    ck_assert_uint_eq(table_rows(table), !_i);
    if (!_i)
        ck_assert_str_eq(table_text(table, 0, "UNEXPLAINED AT PEAK"), "N/A");
}
END_TEST

START_TEST(window_knows_the_reserve_but_not_its_use)
{
    OWNED(made_up_session) *session = begin((struct window){NS_PER_MS, UINT64_MAX});
    uint32_t pool = ledger_on(session, LAYER_POOL, "cuda:0");
    made_up_feed(session, (struct record){RECORD_RESERVE, .reserve = {pool, 20 * MIB}});
    allocate(session, pool, 1, MIB, 0, 0);
    const struct table *table = made_up_table(session, "POOL RESERVE");
    ck_assert_uint_eq(table_number(table, 0, "RESERVED AT PEAK"), 20 * MIB);
    ck_assert_str_eq(table_text(table, 0, "UNUSED AT PEAK"), "N/A");
}
END_TEST

static const struct {
    enum layer layer;
    const char *stack, *function;
} WRAPPED[] = {
    {LAYER_DEVICE, "cudaMalloc<float> <- input <- main", "input"},
    {LAYER_DEVICE, "cudaHelper <- main", "cudaHelper"},
    {LAYER_DRIVER,
     "ioctl <- libcuda.so.580.95! <- libcuda.so.1!cuMemAlloc_v2 <- libcudart_static_4d8b <- "
     "cudaMalloc <- input",
     "input"},
    {LAYER_DRIVER, "libdrm.so.2!drmIoctl <- libhsa-runtime64.so.1!rocr::Allocate <- input",
     "input"},
    {LAYER_HEAP, "libcuda.so.1!cuInit <- main", "main"},
    {LAYER_POOL,
     "at::detail::empty_generic(long) <- at::(anonymous namespace)::create_out(long) <- "
     "at::_ops::empty_strided::call(long) <- at::meta::structured_addmm::meta()",
     "at::meta::structured_addmm::meta()"},
};

START_TEST(function_is_the_users)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    made_up_info(session, INFO_STACK_DEPTH, "128");
    uint32_t ledger = ledger_on(session, WRAPPED[_i].layer, "host");
    uint32_t stack = made_up_stack(session, WRAPPED[_i].stack, STACK_TOO_DEEP);
    made_up_allocate(session, (struct allocation_record){ledger, 1, stack, 0, 1, .size = MIB});
    ck_assert_str_eq(table_text(made_up_table(session, "TOP ALLOCATORS"), 0, "FUNCTION"),
                     WRAPPED[_i].function);
    assert_summary_has(session,
                       "100% of stacks end at the depth limit of 128 frames. Record again");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, endless_failures_make_few_rows, 0, 2);
    tcase_add_loop_test(tests, driver_peak_counts_the_call_that_made_it, 0, 2);
    tcase_add_loop_test(tests, driver_memory_is_not_guessed_at, 0, 2);
    tcase_add_test(tests, window_knows_the_reserve_but_not_its_use);
    tcase_add_loop_test(tests, function_is_the_users, 0, G_N_ELEMENTS(WRAPPED));
}
