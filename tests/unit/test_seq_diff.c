#include <glib.h>
#include <stdbool.h>

#include "base/seq_diff.h"
#include "tests/unit/suite.h"

#define SHORT 24

/* Follows the differences, and checks that all it is not told of is equal. */
struct walk {
    struct diff_sequence left, right;
    int32_t at_left, at_right, differences;
};

static bool equal(struct diff_item a, struct diff_item b)
{
    return a.name == b.name && a.value == b.value;
}

static void pass_to(struct walk *walk, int32_t left, int32_t right)
{
    while (walk->at_left < left || walk->at_right < right)
        if (!equal(walk->left.items[walk->at_left++], walk->right.items[walk->at_right++]))
            ck_abort_msg("a difference was not told");
}

static void follow(void *state, int32_t left, int32_t right)
{
    struct walk *walk = state;
    pass_to(walk, left, right);
    if (left != NO_PARTNER && right != NO_PARTNER &&
        walk->left.items[left].name != walk->right.items[right].name)
        ck_abort_msg("two names were paired");
    if ((left != NO_PARTNER && walk->at_left++ != left) ||
        (right != NO_PARTNER && walk->at_right++ != right))
        ck_abort_msg("out of order");
    walk->differences++;
}

static int32_t differences(struct diff_sequence left, struct diff_sequence right,
                           enum diff_quality quality)
{
    struct walk walk = {.left = left, .right = right};
    ck_assert_int_eq(seq_diff(left, right, follow, &walk), quality);
    pass_to(&walk, left.length, right.length);
    return walk.differences;
}

static int32_t fewest_differences(struct diff_sequence left, struct diff_sequence right)
{
    int32_t costs[SHORT + 1][SHORT + 1] = {0};
    for (int32_t i = 0; i <= left.length; i++) {
        for (int32_t j = 0; j <= right.length; j++) {
            costs[i][j] = i && j ? MIN(costs[i - 1][j], costs[i][j - 1]) + 1 : i + j;
            if (i && j && left.items[i - 1].name == right.items[j - 1].name)
                costs[i][j] = MIN(costs[i][j], costs[i - 1][j - 1] +
                                                   !equal(left.items[i - 1], right.items[j - 1]));
        }
    }
    return costs[left.length][right.length];
}

static struct diff_sequence at_random(GRand *random, struct diff_item *items, int32_t length,
                                      int32_t names)
{
    for (int32_t i = 0; i < length; i++)
        items[i] = (struct diff_item){g_rand_int_range(random, 0, names), g_rand_boolean(random)};
    return (struct diff_sequence){items, length};
}

START_TEST(short_sequences_get_the_fewest_differences)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct diff_item a[SHORT], b[SHORT];
    for (int round = 0; round < 3000; round++) {
        struct diff_sequence left = at_random(random, a, round % SHORT, 1 + round % 5);
        struct diff_sequence right = at_random(random, b, round / SHORT % SHORT, 1 + round % 5);
        ck_assert_int_eq(differences(left, right, DIFF_BEST), fewest_differences(left, right));
    }
}
END_TEST

START_TEST(a_long_loop_differs_only_by_what_each_round_gained)
{
    enum {
        ROUNDS = 10000,
        BODY = 100,
        GAINED = 3
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct diff_item body[BODY], gained[GAINED] = {{50, 0}, {51, 0}, {50, 0}};
    at_random(random, body, BODY, 10);
    g_autoptr(GArray) left = g_array_new(FALSE, FALSE, sizeof *body);
    g_autoptr(GArray) right = g_array_new(FALSE, FALSE, sizeof *body);
    for (int round = 0; round < ROUNDS; round++) {
        g_array_append_vals(left, body, BODY);
        g_array_append_vals(g_array_append_vals(right, gained, GAINED), body, BODY);
    }
    ck_assert_int_eq(
        differences((struct diff_sequence){(void *)left->data, ROUNDS * BODY},
                    (struct diff_sequence){(void *)right->data, ROUNDS * (BODY + GAINED)},
                    DIFF_PIECEWISE),
        ROUNDS * GAINED);
}
END_TEST

START_TEST(unrelated_sequences_are_given_up)
{
    enum {
        LENGTH = 6000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    static struct diff_item a[LENGTH], b[LENGTH];
    struct diff_sequence left = at_random(random, a, LENGTH, G_MAXINT32);
    struct diff_sequence right = at_random(random, b, LENGTH, G_MAXINT32);
    ck_assert_int_eq(differences(left, right, DIFF_GAVE_UP), 2 * LENGTH);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, short_sequences_get_the_fewest_differences);
    tcase_add_test(tests, a_long_loop_differs_only_by_what_each_round_gained);
    tcase_add_test(tests, unrelated_sequences_are_given_up);
}
