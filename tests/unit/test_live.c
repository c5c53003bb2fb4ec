#include <string.h>

#include "analyzers/core/trend_tracker.h"
#include "base/units.h"
#include "suite.h"
#include "top/view.h"

#define LEAK 1
#define JUMP 2

static struct live_replay *live;
static struct session_writer *writer;
static uint64_t next_address;

static void append(struct record record)
{
    session_writer_append(writer, &record);
}

static void define_function(uint32_t id, const char *name)
{
    g_autofree char *fleeting = g_strdup(name);
    struct source_location location = {fleeting, "", 0};
    append((struct record){RECORD_FRAME, .frame = {id, FRAME_RETURN, 0, id}});
    append((struct record){RECORD_STACK, .stack = {STACK_FIRST_ID + id - 1, STACK_WHOLE, id}});
    append((struct record){RECORD_SYMBOL, .symbol = {id, 1, &location}});
}

static void allocate(uint32_t function, uint64_t size, uint64_t second)
{
    struct allocation_record block = {1, 1, STACK_FIRST_ID + function - 1,
                                      .address = ++next_address, .size = size};
    session_writer_allocation(writer, second * NS_PER_SECOND, &block);
}

static void set_up(void)
{
    live = live_replay_new();
    writer = session_writer_unstored();
    session_writer_set_tap(writer, live_replay_tap(live));
    append((struct record){RECORD_IMAGE_START, .image_start = {1, 100, .name = "app", "", ""}});
    append((struct record){RECORD_LEDGER, .ledger = {1, 1, LAYER_HEAP, "host"}});
    define_function(LEAK, "leak");
    define_function(JUMP, "jump");
}

static void tear_down(void)
{
    session_writer_free(writer);
    live_replay_free(live);
}

static void *feed_many(G_GNUC_UNUSED void *unused)
{
    for (int i = 0; i < 5000; i++)
        allocate(LEAK, 10, 1);
    define_function(3, "late");
    session_writer_publish(writer);
    return NULL;
}

START_TEST(feeder_does_not_wait_for_a_reader)
{
    session_writer_publish(writer);
    const struct replay *replay = live_replay_lock(live);
    g_thread_join(g_thread_new("feeder", feed_many, NULL));
    ck_assert_uint_eq(replay_ledger(replay, 1)->figures.live.bytes, 0);
    live_replay_unlock(live);

    session_writer_publish(writer);
    const struct catalog *catalog = &live_replay_lock(live)->catalog;
    ck_assert_uint_eq(replay_ledger(replay, 1)->figures.live.bytes, 50000);
    ck_assert_str_eq(catalog_frame_function(catalog, catalog_frame(catalog, 3)), "late");
    live_replay_unlock(live);
}
END_TEST

/* The leak takes 1000 bytes each second, and the jump a megabyte in one of the seconds. */
static struct reading *read_for(struct meter *meter, uint64_t seconds, uint64_t jump_second)
{
    struct reading *reading = NULL;
    for (uint64_t second = 1; second <= seconds; second++) {
        allocate(LEAK, 1000, second);
        if (second == jump_second)
            allocate(JUMP, MIB, second);
        session_writer_publish(writer);
        g_clear_pointer(&reading, reading_free);
        reading = meter_read(meter);
    }
    return reading;
}

START_TEST(a_leak_grows_and_a_jump_does_not)
{
    struct meter *meter = meter_new(live, NULL);
    OWNED(reading) *reading = read_for(meter, 30, _i);
    const struct stack_reading *stacks = (struct stack_reading *)reading->stacks->data;
    /* The ticks do not fall on whole seconds. */
    ck_assert_double_eq_tol(stacks[0].growth, 1000, 30);
    ck_assert_uint_eq(stacks[0].rate, 1000);
    ck_assert_uint_eq(stacks[1].live.bytes, MIB);
    ck_assert_uint_eq(stacks[1].growth, 0);
    meter_free(meter);
}
END_TEST

/* The report judges once, at the end. Judging at each reading must lead to the same rate. */
START_TEST(growth_is_what_the_report_would_say)
{
    struct trend_tracker *tracker = trend_tracker_new();
    replay_observe(live_replay_lock(live),
                   (struct observer){.changed = trend_tracker_changed, .state = tracker});
    live_replay_unlock(live);
    struct meter *meter = meter_new(live, NULL);
    OWNED(reading) *reading = read_for(meter, _i, 0);
    const struct stack_reading *leak = (struct stack_reading *)reading->stacks->data;

    const struct replay *replay = live_replay_lock(live);
    g_autofree uint32_t *no_more = g_new0(uint32_t, replay->sites->len);
    struct judgement judgement = trend_tracker_judge(tracker, replay, leak->site, no_more, 1);
    live_replay_unlock(live);
    ck_assert_int_eq(judgement.verdict, VERDICT_GROWING);
    ck_assert_uint_eq(leak->growth, judgement.bytes_per_second);
    meter_free(meter);
    trend_tracker_free(tracker);
}
END_TEST

START_TEST(any_keys_at_any_size_fill_the_screen)
{
    struct meter *meter = meter_new(live, NULL);
    OWNED(reading) *reading = read_for(meter, 5, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct view view = {.message = "a warning"};
    for (int round = 0; round < 3000; round++) {
        int width = g_rand_int_range(random, 3, 120), height = g_rand_int_range(random, 2, 30);
        OWNED(lines) *lines = view_screen(&view, reading, width, height);
        ck_assert_int_eq(lines_count(lines), height);
        for (int i = 0; i < height; i++)
            ck_assert_int_le(strlen(lines_at(lines, i)->text), width);
        view_act(&view, reading, g_rand_int_range(random, VIEW_NOTHING, VIEW_PAUSE + 1));
    }
    meter_free(meter);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, feeder_does_not_wait_for_a_reader);
    tcase_add_loop_test(tests, a_leak_grows_and_a_jump_does_not, 1, 31);
    tcase_add_loop_test(tests, growth_is_what_the_report_would_say, 10, 40);
    tcase_add_test(tests, any_keys_at_any_size_fill_the_screen);
}
