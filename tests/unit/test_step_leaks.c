/* STEP LEAKS and POOL FLUCTUATION, on made-up sessions and series. */
#include <string.h>

#include "analyzers/leaks/step_trend.h"
#include "base/units.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define SAMPLE (2 * KIB)
#define TRIALS 500

/* The blocks of a kilobyte that are live at the end of a step. */
typedef uint64_t shape(uint32_t step, uint32_t steps);

#define SHAPE(name, blocks)                                           \
    static uint64_t name(uint32_t step, G_GNUC_UNUSED uint32_t steps) \
    {                                                                 \
        return blocks;                                                \
    }

SHAPE(steady, step)
SHAPE(every_tenth, step / 10)
SHAPE(late_start, step - MIN(step, steps / 2))
SHAPE(under_a_sawtooth, step + step % 4)
SHAPE(sawtooth, step % 7)
SHAPE(epochs, step % (steps * 2 / 3))
SHAPE(full_cache, MIN(step, steps * 3 / 4))
SHAPE(warm_up_and_one_more, MIN(step, 4) + (step + 1 >= steps))

static const struct {
    shape *blocks;
    uint64_t rate;
} SHAPES[] = {{steady, 1024}, {every_tenth, 102}, {late_start, 1024}, {under_a_sawtooth, 1024},
              {sawtooth, 0},  {epochs, 0},        {full_cache, 0},    {warm_up_and_one_more, 0}};

START_TEST(shapes_get_one_verdict_at_any_length)
{
    for (uint32_t steps = 32; steps < 50000; steps = steps * 5 / 4) {
        struct step_trend trend = {0};
        for (uint32_t step = 2; step <= steps; step++) {
            uint64_t blocks = SHAPES[_i].blocks(step, steps);
            step_trend_extend(&trend, step - 1, (struct holding){blocks * KIB, blocks, 0});
        }
        uint64_t rate = step_trend_exact_growth(&trend), wanted = SHAPES[_i].rate;
        ck_assert_msg(rate >= wanted * 9 / 10 && rate <= wanted * 11 / 10, "%u steps: %u a step",
                      steps, (unsigned)rate);
    }
}
END_TEST

START_TEST(a_buffer_grows_but_a_list_of_numbers_does_not)
{
    struct step_trend trend = {0};
    uint64_t rate = _i ? 4 * KIB : 8;
    for (uint32_t end = 1; end <= 30; end++)
        step_trend_extend(&trend, end, (struct holding){end * rate, 1, 0});
    ck_assert_uint_eq(step_trend_exact_growth(&trend), _i ? rate : 0);
}
END_TEST

START_TEST(batches_of_random_size_do_not_grow)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned alarms = 0;
    for (int trial = 0; trial < 10 * TRIALS; trial++) {
        struct step_trend trend = {0};
        for (uint32_t end = 1, ends = g_rand_int_range(random, 4, 200); end <= ends; end++)
            step_trend_extend(&trend, end,
                              (struct holding){g_rand_int_range(random, 1, 1000) * KIB, 1, 0});
        alarms += step_trend_exact_growth(&trend) != 0;
    }
    ck_assert_uint_le(alarms, 1);
}
END_TEST

/* Each step keeps 40 blocks of a tenth of the interval, for `life` steps. */
static uint64_t sampled_growth(GRand *random, uint32_t steps, uint32_t life)
{
    g_autofree uint64_t *samples = g_new0(uint64_t, steps);
    struct step_trend trend = {0};
    struct holding holding = {0};
    for (uint32_t end = 1; end < steps; end++) {
        step_trend_extend(&trend, end, holding);
        for (int block = 0; block < 40; block++)
            samples[end] += g_rand_int_range(random, 0, 10) == 0;
        uint64_t released = end > life ? samples[end - life] : 0;
        holding.blocks += samples[end] - released;
        holding.released += released;
        holding.bytes = holding.blocks * SAMPLE;
    }
    return step_trend_sampled_growth(&trend, (struct least_growth){0});
}

static const uint32_t LENGTHS[] = {15, 30, 100, 1000};

START_TEST(samples_tell_a_leak_from_a_queue)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    uint32_t steps = LENGTHS[_i];
    uint64_t missed = 0, alarms = 0, rates = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t rate = sampled_growth(random, steps, steps);
        missed += !rate;
        rates += rate;
        alarms += sampled_growth(random, steps, 1 + trial * (steps / 3) / TRIALS) != 0;
    }
    ck_assert_msg(missed <= TRIALS / 250 && alarms <= TRIALS / 250, "%u missed, %u alarms",
                  (unsigned)missed, (unsigned)alarms);
    ck_assert_double_eq_tol((double)rates / TRIALS, 4 * SAMPLE, 0.05 * 4 * SAMPLE);
}
END_TEST

START_TEST(a_burst_among_stray_samples_is_no_leak)
{
    static const uint64_t SAMPLES[] = {0, 0, 0, 2, 2, 11, 11, 12, 13};
    struct step_trend trend = {0};
    for (uint32_t i = 0; i < G_N_ELEMENTS(SAMPLES); i++)
        step_trend_extend(&trend, i + 1, (struct holding){SAMPLES[i] * SAMPLE, SAMPLES[i], 0});
    ck_assert_uint_eq(step_trend_sampled_growth(&trend, (struct least_growth){0}), 0);
}
END_TEST

static void end_step(struct made_up_session *session)
{
    made_up_feed(session, (struct record){RECORD_MARK, .mark = {MARK_STEP, 1}});
}

static void allocate(struct made_up_session *session, uint32_t ledger, uint32_t stack,
                     uint64_t address, uint64_t size)
{
    made_up_allocate(session,
                     (struct allocation_record){ledger, 1, stack, 0, address, .size = size});
}

/* Everything happens in one microsecond, so only the order tells the steps apart. */
START_TEST(a_worker_leaks_in_its_parents_steps)
{
    OWNED(made_up_session) *session = made_up_new(WHOLE_SESSION);
    made_up_image(session, 1, IMAGE_LAUNCHED);
    made_up_feed(session, (struct record){RECORD_IMAGE_START,
                                          .image_start = {2, 2, 1, IMAGE_FORKED, "w", "w", "w"}});
    made_up_feed(session, (struct record){RECORD_STRING, .string = {1, "aten::clone"}});
    uint32_t pool = made_up_ledger(session, 2, LAYER_POOL);
    uint32_t kept = made_up_stack(session, "kept <- main", STACK_WHOLE);
    uint32_t joined = made_up_stack(session, "joined <- main", STACK_WHOLE);
    for (uint64_t step = 1; step <= 10; step++) {
        struct record launch = {RECORD_LAUNCH, .launch = {LAUNCH_OPERATOR, 2, 1, .name = 1}};
        made_up_feed(session, launch);
        allocate(session, pool, kept, step, MIB);
        launch.launch.kind = LAUNCH_OPERATOR_END;
        made_up_feed(session, launch);
        allocate(session, pool, joined, 100 + step, step * KIB);
        made_up_release(session, pool, 99 + step);
        end_step(session);
    }
    for (uint64_t step = 1; step <= 10; step++)
        made_up_release(session, pool, step);

    const struct table *table = made_up_table(session, "STEP LEAKS");
    ck_assert_uint_eq(table_rows(table), 2);
    ck_assert_uint_eq(table_number(table, 0, "PID"), 2);
    ck_assert_uint_eq(table_number(table, 0, "BYTES PER STEP"), MIB);
    ck_assert_uint_eq(table_number(table, 0, "COUNT"), 8);
    ck_assert_str_eq(table_text(table, 0, "OPERATOR"), "aten::clone");
    ck_assert_str_eq(table_text(table, 0, "ADDRESS"), "0x0000000000000002");
    ck_assert_str_eq(table_text(table, 0, "FREED LATER"), "yes");
    ck_assert_uint_eq(table_number(table, 1, "BYTES PER STEP"), KIB);
    ck_assert_uint_eq(table_number(table, 1, "BYTES"), 10 * KIB);
    ck_assert_str_eq(table_text(table, 1, "STEP"), "N/A");
}
END_TEST

START_TEST(fluctuation_of_each_finished_step_from_the_second)
{
    static const uint64_t TEMPORARY[] = {99, 3, 1, 9, 99};
    static const uint64_t RATIOS[] = {2500, 5000, 1000};
    OWNED(made_up_session) *session = made_up_new(WHOLE_SESSION);
    uint32_t image = made_up_image(session, 1, IMAGE_LAUNCHED);
    uint32_t pool = made_up_ledger(session, image, LAYER_POOL);
    allocate(session, made_up_ledger(session, image, LAYER_HEAP), STACK_WHOLE, 1, MIB);
    allocate(session, pool, STACK_WHOLE, 1, MIB);
    for (size_t i = 0; i < G_N_ELEMENTS(TEMPORARY); i++) {
        if (i)
            end_step(session);
        allocate(session, pool, STACK_WHOLE, 2, TEMPORARY[i] * MIB);
        made_up_release(session, pool, 2);
    }
    const struct table *table = made_up_table(session, "POOL FLUCTUATION");
    ck_assert_uint_eq(table_rows(table), G_N_ELEMENTS(RATIOS));
    for (size_t row = 0; row < G_N_ELEMENTS(RATIOS); row++) {
        ck_assert_uint_eq(table_number(table, row, "STEP"), row + 2);
        ck_assert_uint_eq(table_number(table, row, "LEAST BYTES"), MIB);
        ck_assert_uint_eq(table_number(table, row, "MOST BYTES"), (1 + TEMPORARY[row + 1]) * MIB);
        ck_assert_uint_eq(table_number(table, row, "RATIO (%)"), RATIOS[row]);
        ck_assert_uint_eq(table_number(table, row, "LOWEST RATIO (%)"), 1000);
        ck_assert_uint_eq(table_number(table, row, "HIGHEST RATIO (%)"), 5000);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, shapes_get_one_verdict_at_any_length, 0, G_N_ELEMENTS(SHAPES));
    tcase_add_loop_test(tests, a_buffer_grows_but_a_list_of_numbers_does_not, 0, 2);
    tcase_add_test(tests, batches_of_random_size_do_not_grow);
    tcase_add_loop_test(tests, samples_tell_a_leak_from_a_queue, 0, G_N_ELEMENTS(LENGTHS));
    tcase_add_test(tests, a_burst_among_stray_samples_is_no_leak);
    tcase_add_test(tests, a_worker_leaks_in_its_parents_steps);
    tcase_add_test(tests, fluctuation_of_each_finished_step_from_the_second);
}
