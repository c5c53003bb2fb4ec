/* The bounded series, against a search of all the points. */
#include "analyzers/core/series.h"
#include "tests/unit/suite.h"

#define POINTS 3000

static const struct series_limits LIMITS = {3, 16};

START_TEST(each_window_keeps_its_first_extremes_and_its_last_point)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    static struct series_point points[POINTS];
    struct series series = {0};
    uint64_t time = 0;
    for (unsigned i = 0; i < POINTS; i++) {
        time += g_rand_int_range(random, 0, i % 1000 ? 3 : 5000);
        points[i] = (struct series_point){time, g_rand_int_range(random, 1, 50), i};
        series_add(&series, LIMITS, points[i]);
    }
    ck_assert_uint_lt(time / series.width, LIMITS.max_windows);
    ck_assert_uint_ge(time / (series.width / 2), LIMITS.max_windows);

    unsigned next = 0;
    for (unsigned index = 0; index < series_length(&series); index++) {
        const struct series_window *window = series_window(&series, index);
        ck_assert_uint_eq(window->start, points[next].time / series.width * series.width);
        unsigned least = next, most = next;
        for (; next < POINTS && points[next].time < window->start + series.width; next++) {
            least = points[next].bytes < points[least].bytes ? next : least;
            most = points[next].bytes > points[most].bytes ? next : most;
        }
        ck_assert_uint_eq(window->least.tag, least);
        ck_assert_uint_eq(window->most.tag, most);
        ck_assert_uint_eq(window->last.tag, next - 1);
    }
    ck_assert_uint_eq(next, POINTS);
    series_clear(&series);
}
END_TEST

START_TEST(a_range_includes_the_level_before_the_window)
{
    struct series series = {0};
    series_add(&series, LIMITS, (struct series_point){.time = 0, .bytes = 70});
    series_add(&series, LIMITS, (struct series_point){.time = 10, .bytes = 20});
    ck_assert_uint_eq(series_length(&series), 2);
    ck_assert_uint_eq(series_range(&series, 0).least, 0);
    ck_assert_uint_eq(series_range(&series, 1).least, 20);
    ck_assert_uint_eq(series_range(&series, 1).most, 70);
    series_clear(&series);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_window_keeps_its_first_extremes_and_its_last_point, 0, 10);
    tcase_add_test(tests, a_range_includes_the_level_before_the_window);
}
