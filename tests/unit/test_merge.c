/* The order in which the events of several sources are applied. */
#include "collect/pipeline/merge.h"
#include "tests/unit/suite.h"

#define START 1000

struct scripted_source {
    struct event_source source;
    GArray *times;
    guint taken_in, next;
    bool is_closed;
    struct event event;
};

struct applied {
    uint32_t thread;
    uint64_t time, record_sink_time;
};

static struct merge *merge;
static struct record_sink record_sink;
static GArray *applied;
static unsigned freed;

/* In place of the interpreter. */
void interpreter_apply(G_GNUC_UNUSED struct interpreter *interpreter, struct event_source *source)
{
    struct applied one = {source->current.thread, source->current.time, record_sink.time};
    g_array_append_val(applied, one);
}

static bool refill(struct event_source *base, G_GNUC_UNUSED uint64_t horizon)
{
    struct scripted_source *source = (struct scripted_source *)base;
    source->taken_in = source->times->len;
    return !source->is_closed;
}

static bool advance(struct event_source *base)
{
    struct scripted_source *source = (struct scripted_source *)base;
    base->current.event = source->next < source->taken_in ? &source->event : NULL;
    if (base->current.event)
        base->current.time = g_array_index(source->times, uint64_t, source->next++);
    return base->current.event;
}

static void free_source(struct event_source *base)
{
    g_array_unref(((struct scripted_source *)base)->times);
    g_free(base);
    freed++;
}

static struct scripted_source *add_source(uint32_t thread)
{
    struct scripted_source *source = g_new0(struct scripted_source, 1);
    source->source = (struct event_source){refill, advance, free_source, .current.thread = thread};
    source->times = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    merge_add(merge, &source->source);
    return source;
}

static void send_event(struct scripted_source *source, uint64_t time)
{
    time += START;
    g_array_append_val(source->times, time);
}

/* Returns whether a source is busy. */
static bool run_round(uint64_t horizon)
{
    bool busy = false;
    merge_refill(merge, START + horizon, &busy);
    while (merge_apply(merge, START + horizon, START, &record_sink, NULL))
        ;
    return busy;
}

/* THREAD@TIME, with the time that the session gives it. */
static void assert_applied(const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < applied->len; i++) {
        const struct applied *one = &g_array_index(applied, struct applied, i);
        g_string_append_printf(text, "%s%u@%u", i ? " " : "", one->thread,
                               (unsigned)one->record_sink_time);
    }
    ck_assert_str_eq(text->str, expected);
    g_array_set_size(applied, 0);
}

static void set_up(void)
{
    merge = merge_new();
    record_sink.time = freed = 0;
    applied = g_array_new(FALSE, FALSE, sizeof(struct applied));
}

static void tear_down(void)
{
    merge_free(merge);
    g_array_unref(applied);
}

START_TEST(any_number_of_sources_come_out_in_time_order)
{
    enum {
        EVENTS = 2000,
        ROUND = 300
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autofree struct scripted_source **sources = g_new(struct scripted_source *, _i);
    uint32_t senders[EVENTS];
    for (int i = 0; i < _i; i++)
        sources[i] = add_source(i);
    for (int time = 0; time < EVENTS; time++) {
        senders[time] = g_rand_int_range(random, 0, _i);
        send_event(sources[senders[time]], time);
        if (time % ROUND == ROUND - 1)
            run_round(time - ROUND / 3);
    }
    run_round(EVENTS);
    ck_assert_uint_eq(applied->len, EVENTS);
    for (guint i = 0; i < EVENTS; i++) {
        ck_assert_uint_eq(g_array_index(applied, struct applied, i).time, START + i);
        ck_assert_uint_eq(g_array_index(applied, struct applied, i).thread, senders[i]);
    }
}

START_TEST(event_past_the_horizon_waits_for_older_ones_of_the_next_round)
{
    struct scripted_source *first = add_source(1), *second = add_source(2);
    send_event(first, 10);
    send_event(first, 30);
    run_round(10);
    assert_applied("1@10");
    send_event(second, 20);
    run_round(40);
    assert_applied("2@20 1@30");
}

START_TEST(late_event_does_not_turn_time_back)
{
    struct scripted_source *first = add_source(1), *second = add_source(2);
    send_event(first, 50);
    run_round(60);
    send_event(second, 20);
    send_event(first, 70);
    run_round(80);
    assert_applied("1@50 2@50 1@70");
}

START_TEST(closed_source_is_drained_and_its_losses_are_kept)
{
    struct scripted_source *closing = add_source(1), *open = add_source(2);
    send_event(closing, 30);
    closing->is_closed = true;
    run_round(10);
    ck_assert_uint_eq(freed, 0);
    run_round(40);
    assert_applied("1@30");
    closing->source.lost_events = 3;
    open->source.lost_events = 4;
    run_round(50);
    ck_assert_uint_eq(freed, 1);
    ck_assert_uint_eq(merge_take_losses(merge), 7);
    ck_assert_uint_eq(merge_take_losses(merge), 0);
}

START_TEST(one_busy_source_makes_the_round_busy)
{
    add_source(1);
    struct scripted_source *source = add_source(2);
    add_source(3);
    ck_assert(!run_round(10));
    source->source.is_busy = true;
    ck_assert(run_round(20));
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, any_number_of_sources_come_out_in_time_order, 1, 10);
    tcase_add_test(tests, event_past_the_horizon_waits_for_older_ones_of_the_next_round);
    tcase_add_test(tests, late_event_does_not_turn_time_back);
    tcase_add_test(tests, closed_source_is_drained_and_its_losses_are_kept);
    tcase_add_test(tests, one_busy_source_makes_the_round_busy);
}
