/* Which images are paused, by --steps and by memtrace_start() and memtrace_stop(). */
#include "collect/ledgers/pause.h"
#include "collect/options/step_list.h"
#include "tests/unit/transcript.h"

static struct collect_options options;
static struct pause_state *pause_state;

static void start(uint32_t id, uint32_t parent)
{
    pause_feed(pause_state,
               &(struct record){RECORD_IMAGE_START, .image_start = {.id = id, .parent = parent}},
               NULL);
}

static void step(uint32_t image)
{
    pause_feed(pause_state,
               &(struct record){RECORD_MARK, .mark = {.image = image, .kind = MARK_STEP}}, NULL);
}

static void begin(bool deferred, const char *steps)
{
    options = (struct collect_options){.deferred = deferred,
                                       .steps_text = steps,
                                       .steps = steps ? step_list_parse(steps, NULL) : NULL};
    pause_state = pause_state_new(&transcript_record_sink, &options);
    start(1, 0);
}

static void finish(void)
{
    pause_finish(pause_state);
    g_clear_pointer(&options.steps, g_array_unref);
}

START_TEST(nothing_is_paused_by_default)
{
    begin(false, NULL);
    step(1);
    pause_switch(pause_state, 1, true);
    ck_assert(!*pause_flag(pause_state, 1));
    finish();
    ASSERT_RECORDED("");
}

START_TEST(only_the_listed_steps_are_recorded)
{
    begin(false, "2,4-5");
    for (int number = 1; number <= 6; number++, step(1))
        ck_assert_int_eq(*pause_flag(pause_state, 1), number == 1 || number == 3 || number == 6);
    finish();
    ASSERT_RECORDED("pause:1 resume:1 pause:1 resume:1 pause:1 remark");
}

START_TEST(worker_takes_the_steps_of_its_parent)
{
    begin(false, "2");
    start(2, 1);
    step(1);
    ck_assert(!*pause_flag(pause_state, 2));
    step(1);
    ck_assert(*pause_flag(pause_state, 2));
    finish();
}

START_TEST(switch_holds_for_running_descendants_and_no_others)
{
    begin(true, NULL);
    start(2, 1);
    start(3, 1);
    start(4, 2);
    start(5, 4);
    pause_feed(pause_state, &(struct record){RECORD_IMAGE_END, .image_end = {.id = 4}}, NULL);
    ASSERT_RECORDED("pause:1 pause:2 pause:3 pause:4 pause:5");
    pause_switch(pause_state, 2, true);
    ASSERT_RECORDED("resume:2 resume:5");
    start(6, 2);
    start(7, 3);
    ASSERT_RECORDED("pause:7");
    pause_switch(pause_state, 1, false);
    finish();
    ASSERT_RECORDED("pause:2 pause:5 pause:6 remark");
}

START_TEST(descent_outlasts_the_memory_of_ended_images)
{
    begin(false, "1,3");
    start(2, 1);
    start(3, 2);
    for (uint32_t id = 4; id < 3000; id++) {
        uint32_t ended = id == 4 ? 2 : id - 1;
        pause_feed(pause_state, &(struct record){RECORD_IMAGE_END, .image_end = {.id = ended}},
                   NULL);
        start(id, ended);
    }
    step(1);
    ASSERT_RECORDED("pause:1 pause:3 pause:2999");
    step(1);
    ASSERT_RECORDED("resume:1 resume:3 resume:2999");
    pause_switch(pause_state, 1, false);
    ASSERT_RECORDED("pause:1 pause:3 pause:2999");
    finish();
}

START_TEST(deferred_start_and_steps_must_both_allow_it)
{
    begin(true, "2");
    pause_switch(pause_state, 1, true);
    ck_assert(*pause_flag(pause_state, 1));
    step(1);
    ck_assert(!*pause_flag(pause_state, 1));
    pause_switch(pause_state, 1, false);
    ck_assert(*pause_flag(pause_state, 1));
    finish();
}

START_TEST(recording_nothing_is_a_gap)
{
    begin(_i == 0, _i == 0 ? NULL : "9");
    step(1);
    finish();
    ASSERT_RECORDED("pause:1 gap");
}

void add_tests(TCase *tests)
{
    add_transcript_fixture(tests);
    tcase_add_test(tests, nothing_is_paused_by_default);
    tcase_add_test(tests, only_the_listed_steps_are_recorded);
    tcase_add_test(tests, worker_takes_the_steps_of_its_parent);
    tcase_add_test(tests, switch_holds_for_running_descendants_and_no_others);
    tcase_add_test(tests, descent_outlasts_the_memory_of_ended_images);
    tcase_add_test(tests, deferred_start_and_steps_must_both_allow_it);
    tcase_add_loop_test(tests, recording_nothing_is_a_gap, 0, 2);
}
