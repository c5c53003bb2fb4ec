/* Sums over processes whose readings are not simultaneous. */
#include "analyzers/usage/tree_memory.h"
#include "tests/unit/suite.h"

static struct tree_memory *tree;

/* Without anonymous memory, which only the second bound needs. */
static void update(uint32_t image, uint64_t pss, uint64_t copied)
{
    tree_memory_update(tree, &(struct process_memory_record){image, .pss = pss}, copied);
}

/* Image 1 has 1200 bytes. */
static void start_tree(void)
{
    tree = tree_memory_new();
    tree_memory_start(tree, &(struct image_start_record){1, .origin = IMAGE_LAUNCHED});
    update(1, 1200, 0);
}

static void end_tree(void)
{
    tree_memory_free(tree);
}

static void start_image(uint32_t id, uint32_t parent, enum image_origin origin, uint64_t pss)
{
    tree_memory_start(tree, &(struct image_start_record){id, .parent = parent, .origin = origin});
    update(id, pss, 0);
}

START_TEST(a_fork_adds_nothing_while_old_readings_repeat)
{
    start_image(2, 1, IMAGE_FORKED, 600);
    start_image(3, 1, IMAGE_FORKED, 400);
    update(1, 1200, 0);
    update(1, 400, 0);
    update(2, 600, 0);
    ck_assert_uint_eq(tree_memory_peak_pss(tree), 1200);
    update(2, 450, 0);
    ck_assert_uint_eq(tree_memory_peak_pss(tree), 1250);
}
END_TEST

START_TEST(an_executed_program_adds_to_its_parent)
{
    start_image(2, 1, IMAGE_FORKED, 600);
    tree_memory_end(tree, 2);
    start_image(3, 2, IMAGE_EXECUTED, 500);
    ck_assert_uint_eq(tree_memory_peak_pss(tree), 1700);
}
END_TEST

START_TEST(the_share_of_a_process_that_exits_counts_once)
{
    start_image(2, 1, IMAGE_FORKED, 600);
    start_image(3, 1, IMAGE_FORKED, 400);
    update(1, 400, 0);
    update(2, 400, 0);
    /* Image 2 has gone, but its end is not yet known. */
    update(3, 600, 0);
    tree_memory_end(tree, _i ? 2 : 3);
    tree_memory_end(tree, _i ? 3 : 2);
    ck_assert_uint_eq(tree_memory_peak_pss(tree), 1200);
}
END_TEST

START_TEST(copies_count_while_their_processes_run)
{
    for (uint32_t id = 2; id < 10; id += 2) {
        start_image(id, 1, IMAGE_FORKED, 600);
        start_image(id + 1, 1, IMAGE_FORKED, 400);
        update(id, 450, 30);
        update(id + 1, 450, 40);
        tree_memory_end(tree, id);
        tree_memory_end(tree, id + 1);
    }
    ck_assert_uint_eq(tree_memory_peak_copied(tree), 70);
}
END_TEST

START_TEST(workers_count_though_their_parent_is_not_read_again)
{
    struct process_memory_record parent = {1, .anonymous = 1000, .pss = 1100};
    tree_memory_update(tree, &parent, 0);
    parent.anonymous += 500;
    tree_memory_update(tree, &parent, 0);
    for (uint32_t id = 2; id <= 3; id++) {
        tree_memory_start(tree,
                          &(struct image_start_record){id, .parent = 1, .origin = IMAGE_FORKED});
        tree_memory_update(
            tree, &(struct process_memory_record){id, .anonymous = 1500, .pss = 1500 / id}, 0);
    }
    for (uint32_t id = 2; id <= 3; id++)
        tree_memory_update(tree, &(struct process_memory_record){id, .anonymous = 1520, .pss = 720},
                           300);
    tree_memory_end(tree, 2);
    tree_memory_end(tree, 3);
    ck_assert_uint_eq(tree_memory_peak_pss(tree), 1100 + 500 + 2 * (300 + 20));
}
END_TEST

START_TEST(a_daemon_copies_nothing_when_its_parent_exits)
{
    start_image(2, 1, IMAGE_FORKED, 600);
    tree_memory_end(tree, 1);
    update(2, 1200, 1200);
    ck_assert_uint_eq(tree_memory_peak_copied(tree), 0);
    ck_assert_uint_eq(tree_memory_peak_pss(tree), 1200);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start_tree, end_tree);
    tcase_add_test(tests, a_fork_adds_nothing_while_old_readings_repeat);
    tcase_add_test(tests, an_executed_program_adds_to_its_parent);
    tcase_add_loop_test(tests, the_share_of_a_process_that_exits_counts_once, 0, 2);
    tcase_add_test(tests, copies_count_while_their_processes_run);
    tcase_add_test(tests, workers_count_though_their_parent_is_not_read_again);
    tcase_add_test(tests, a_daemon_copies_nothing_when_its_parent_exits);
}
