/* capture/sampling.h, in a double of an engine whose clock the test moves; and the filter. */
#include <glib.h>
#include <stdbool.h>

#include "abi/capture_state.h"
#include "tests/unit/suite.h"

#define BUDGET 100000
#define SECOND UINT64_C(1000000000)

struct host {
    struct capture_thread thread;
};

static const struct capture_settings SETTINGS = {
    .sample_interval = 1, .sample_budget = BUDGET, .sample_cost = SECOND / SAMPLE_REFILL_RATE};
static uint64_t clock_ns, budget_paid_at, samples;
static bool is_congested;

#define host_settings(host) ((void)(host), &SETTINGS)
#define host_thread(host) (&(host)->thread)
#define host_random(host) g_random_int()
#define host_budget_paid_at(host) (&budget_paid_at)
#define host_budget_time(host) clock_ns
#define host_is_congested(host) is_congested
#define host_set_certain_size(host, size) (void)(size)

#include "capture/sampling.h"

/* The bytes that the samples of these blocks stand for. */
static uint64_t allocate(struct host *host, uint64_t count, uint64_t size, uint64_t ns_apart)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++, clock_ns += ns_apart) {
        uint64_t weight = 0;
        samples += take_sample(host, size, &weight);
        sum += weight;
    }
    return sum;
}

static void set_up(void)
{
    g_random_set_seed(1);
    clock_ns = budget_paid_at = samples = 0;
    is_congested = false;
}

START_TEST(the_budget_is_exact_and_threads_share_it)
{
    struct host first = {0}, second = {0};
    ck_assert_uint_eq(allocate(&first, BUDGET / 2, 3, 0), BUDGET / 2 * 3);
    allocate(&second, BUDGET / 2, 0, 0);
    ck_assert_uint_eq(samples, BUDGET);
    allocate(&first, 1000, 3, 0);
    ck_assert_uint_lt(samples, BUDGET + 200);
}

START_TEST(a_steady_rate_is_estimated_without_bias_and_ends_in_exactness)
{
    static const uint64_t NS_APART[] = {700, 1500, 4000};
    const uint64_t count = 2000000, size = 60, apart = NS_APART[_i];
    struct host host = {0};
    allocate(&host, count / 2, size, 0);
    samples = 0;
    ck_assert_double_eq_tol(allocate(&host, count, size, apart), count * size,
                            count * size / 150.0);
    ck_assert_uint_lt(
        samples, WIDE_DISCOUNT * (count * apart / SETTINGS.sample_cost + 4 * SAMPLES_PER_DOUBLING));

    clock_ns += 10 * SECOND;
    ck_assert_uint_eq(allocate(&host, 500000, 7, SECOND / 5000), 500000 * 7);
}

START_TEST(threads_that_each_allocate_less_than_an_interval_add_up)
{
    const uint64_t threads = 100000, each = 10, size = 100;
    uint64_t sum = 0;
    allocate(&(struct host){0}, 1000000, size, 0);
    for (uint64_t i = 0; i < threads; i++)
        sum += allocate(&(struct host){0}, each, size, 1000);
    ck_assert_double_eq_tol(sum, threads * each * size, threads * each * size / 25.0);
}

START_TEST(congestion_widens_the_interval_only_while_it_lasts)
{
    struct host host = {0};
    is_congested = true;
    ck_assert_double_eq_tol(allocate(&host, 100000, 500, 0), 5e7, 2e6);
    ck_assert_uint_lt(samples, 1000);
    is_congested = false;
    ck_assert_uint_eq(allocate(&host, 1000, 5, 0), 5000);
}

START_TEST(the_filter_misses_no_block_and_passes_few_others)
{
    static uint32_t cells[FILTER_CELLS];
    const uint64_t start = 0x555555560010, size = 48, recorded = 150000, others = 2000000;
    uint64_t passed = 0;
    for (uint64_t i = 0, address = start; i < recorded; i++, address += size)
        cells[filter_cell(address)] += filter_unit(address);
    for (uint64_t i = 0, address = start; i < recorded + others; i++, address += size) {
        bool passes = filter_may_hold(cells[filter_cell(address)], address);
        if (i < recorded && !passes)
            ck_abort_msg("block %" G_GUINT64_FORMAT " is missed", i);
        passed += passes && i >= recorded;
    }
    ck_assert_uint_lt(passed, others / 10);

    /* A counter overflows at 4. */
    for (uint32_t count = 1; count <= 1000; count++)
        ck_assert(filter_may_hold(count * filter_unit(start), start));
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, the_budget_is_exact_and_threads_share_it);
    tcase_add_loop_test(tests, a_steady_rate_is_estimated_without_bias_and_ends_in_exactness, 0, 3);
    tcase_add_test(tests, threads_that_each_allocate_less_than_an_interval_add_up);
    tcase_add_test(tests, congestion_widens_the_interval_only_while_it_lasts);
    tcase_add_test(tests, the_filter_misses_no_block_and_passes_few_others);
}
