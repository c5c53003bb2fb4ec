/* GROWTH on made-up servers, seen from an attach. */
#include <string.h>

#include "base/units.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define TICKS 2000
#define SAMPLE_WEIGHT (512 * KIB)
#define SEEDS 20

struct server {
    struct made_up_session *session;
    GRand *random;
    uint32_t ledger, cache_stack, leak_stack;
    uint64_t next_address, tick_ns;
    uint64_t *entries; /* the recorded block in each entry of the cache, or 0 */
};

static void server_clear(struct server *server)
{
    made_up_free(server->session);
    g_rand_free(server->random);
    g_free(server->entries);
}

typedef struct server server_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(server_t, server_clear)

/* The length varies with the seed, so that the windows fall differently on the ticks. */
static struct server attach(int seed, size_t entries)
{
    struct made_up_session *session = made_up_new(WHOLE_SESSION);
    made_up_info(session, INFO_ATTACHED_PID, "1");
    made_up_info(session, INFO_THRESHOLD, "1024");
    return (struct server){
        .session = session,
        .random = g_rand_new_with_seed(seed),
        .ledger = made_up_ledger(session, made_up_image(session, 1, IMAGE_ATTACHED), LAYER_HEAP),
        .cache_stack = made_up_stack(session, "cache_put#20 <- main", STACK_WHOLE),
        .leak_stack = made_up_stack(session, "leak <- main", STACK_WHOLE),
        .tick_ns = (2000 + (uint64_t)seed * 100) * NS_PER_US,
        .entries = g_new0(uint64_t, entries + 1),
    };
}

static uint64_t allocate(struct server *server, uint32_t stack, uint64_t size, uint64_t weight)
{
    made_up_allocate(server->session, (struct allocation_record){
                                          server->ledger, 1, stack, weight ? BLOCK_SAMPLED : 0,
                                          ++server->next_address, size, .weight = weight});
    return server->next_address;
}

static void evict(struct server *server, size_t entry)
{
    if (server->entries[entry])
        made_up_release(server->session, server->ledger, server->entries[entry]);
    server->entries[entry] = 0;
}

static bool one_in(struct server *server, int odds)
{
    return !g_rand_int_range(server->random, 0, odds);
}

static void expect_row(struct server *server, size_t row, const char *function, const char *verdict)
{
    const struct table *table = made_up_table(server->session, "GROWTH");
    ck_assert_uint_gt(table_rows(table), row);
    ck_assert_str_eq(table_text(table, row, "FUNCTION"), function);
    if (verdict)
        ck_assert_str_eq(table_text(table, row, "VERDICT"), verdict);
}

static void expect_leak_rate(struct server *server, double bytes_per_tick, double tolerance)
{
    const struct table *table = made_up_table(server->session, "GROWTH");
    double rate = bytes_per_tick * NS_PER_SECOND / (double)server->tick_ns;
    ck_assert_double_eq_tol((double)table_number(table, 0, "BYTES PER SECOND"), rate,
                            rate * tolerance);
}

static void serve(struct server *server, int entries, bool in_order)
{
    for (int tick = 0; tick < TICKS; tick++, server->session->time += server->tick_ns) {
        int entry = in_order ? tick % entries : g_rand_int_range(server->random, 0, entries);
        evict(server, entry);
        server->entries[entry] =
            allocate(server, server->cache_stack, g_rand_int_range(server->random, 9000, 90000), 0);
        if (tick % 40 == 0)
            allocate(server, server->leak_stack, 2000, 0);
    }
}

START_TEST(a_slow_leak_outranks_a_cache_that_fills_for_most_of_the_run)
{
    int entries = TICKS * (10 + 4 * _i) / 100;
    g_auto(server_t) server = attach(_i, entries);
    serve(&server, entries, true);
    expect_row(&server, 0, "leak", "growing");
    expect_row(&server, 1, "cache_put", "levelled off");
    expect_leak_rate(&server, 50, 0.1);

    g_autofree char *summary = made_up_summary(server.session);
    ck_assert_msg(strstr(summary, "1. Growing") && strstr(summary, "app.c:7  leak <- main"), "%s",
                  summary);
}
END_TEST

START_TEST(a_slow_leak_outranks_a_cache_that_evicts_at_random)
{
    int entries = 100 + _i * _i * 20;
    g_auto(server_t) server = attach(_i, entries);
    serve(&server, entries, false);
    expect_row(&server, 0, "leak", "growing");
    expect_row(&server, 1, "cache_put", entries < TICKS / 2 ? "levelled off" : NULL);
}
END_TEST

static void read_rss(struct server *server, uint64_t rss)
{
    made_up_feed(server->session,
                 (struct record){RECORD_PROCESS_MEMORY, .process_memory = {1, rss}});
}

START_TEST(level_rss_gives_away_a_cache_that_has_not_turned_over_yet)
{
    g_auto(server_t) server = attach(0, TICKS);
    for (int tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns) {
        allocate(&server, server.cache_stack, 50000, 0);
        allocate(&server, server.leak_stack, 500, 0);
        if (tick % 50 == 0)
            read_rss(&server, 500 * MIB + (uint64_t)tick * 500 * _i);
    }
    expect_row(&server, !_i, "leak", _i ? "growing" : "RSS flat");
    expect_row(&server, _i, "cache_put", "RSS flat");
}
END_TEST

START_TEST(sampling_noise_is_not_growth)
{
    int entries = 50 << _i % 5;
    g_auto(server_t) server = attach(_i / 5, entries);
    g_rand_set_seed(server.random, _i);
    for (int tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns) {
        int entry = g_rand_int_range(server.random, 0, entries);
        evict(&server, entry);
        if (one_in(&server, 20))
            server.entries[entry] = allocate(&server, server.cache_stack, 64, SAMPLE_WEIGHT);
    }
    const struct table *table = made_up_table(server.session, "GROWTH");
    for (size_t row = 0; row < table_rows(table); row++)
        ck_assert_str_ne(table_text(table, row, "VERDICT"), "growing");
}
END_TEST

START_TEST(a_sampled_leak_is_found_among_short_lived_blocks)
{
    g_auto(server_t) server = attach(_i, 1);
    uint64_t samples = 0;
    for (int tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns) {
        evict(&server, 0);
        server.entries[0] = allocate(&server, server.leak_stack, 64, SAMPLE_WEIGHT);
        if (one_in(&server, 10)) {
            server.entries[0] = 0;
            samples++;
        }
    }
    evict(&server, 0);
    expect_row(&server, 0, "leak", "growing");
    expect_leak_rate(&server, SAMPLE_WEIGHT / 10.0, 0.25);
    ck_assert_str_eq(table_text(made_up_table(server.session, "GROWTH"), 0, "ESTIMATED"), "yes");

    const struct table *small = made_up_table(server.session, "SMALL BLOCKS (ESTIMATED)");
    ck_assert_uint_eq(table_number(small, 0, "SAMPLES"), samples);
    ck_assert_uint_eq(table_number(small, 0, "BYTES"), samples * SAMPLE_WEIGHT);
    ck_assert_uint_eq(table_number(small, 0, "COUNT"), samples * SAMPLE_WEIGHT / 64);
    ck_assert_uint_eq(table_rows(made_up_table(server.session, "LIVE AT END")), 0);
}
END_TEST

START_TEST(a_leak_in_bursts_is_growing_and_a_single_burst_is_one_off)
{
    g_auto(server_t) server = attach(_i, 0);
    for (int tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns) {
        if (tick % 400 < 20)
            allocate(&server, server.leak_stack, 2000, 0);
        if (tick / 20 == _i * 5)
            allocate(&server, server.cache_stack, MIB, 0);
    }
    expect_row(&server, 0, "leak", "growing");
    expect_row(&server, 1, "cache_put", "one-off");
}
END_TEST

START_TEST(buffers_that_are_reallocated_ever_larger_are_growing)
{
    size_t buffers = 1 + (size_t)_i * 40;
    g_auto(server_t) server = attach(_i, buffers);
    for (uint64_t tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns) {
        evict(&server, tick % buffers);
        server.entries[tick % buffers] = allocate(&server, server.leak_stack, 100 * tick, 0);
    }
    expect_row(&server, 0, "leak", "growing");
    expect_leak_rate(&server, 100 * (double)buffers, 0.02);
    g_autofree char *summary = made_up_summary(server.session);
    ck_assert_ptr_null(strstr(summary, "cache"));
}
END_TEST

/* It leaks for 2 s, may wait for a snapshot, may free all over `clean_up` ms, and then idles. */
static char *summarize_leak(uint64_t pause, int clean_up, uint64_t idle, bool frees)
{
    OWNED(made_up_session) *session = made_up_new(WHOLE_SESSION);
    uint32_t image = made_up_image(session, 1, IMAGE_LAUNCHED);
    uint32_t ledger = made_up_ledger(session, image, LAYER_HEAP);
    uint32_t stack = made_up_stack(session, "leak <- main", STACK_WHOLE);
    for (uint64_t block = 1; block <= TICKS; block++, session->time += NS_PER_MS)
        made_up_allocate(session,
                         (struct allocation_record){ledger, 1, stack, 0, block, .size = 10 * KIB});
    struct heap_snapshot_record snapshot = {image, SNAPSHOT_BEFORE_CLEANUP, .time = session->time,
                                            .pause = pause, .doubt = ""};
    session->time += pause;
    if (pause)
        made_up_feed(session, (struct record){RECORD_HEAP_SNAPSHOT, .heap_snapshot = snapshot});
    for (uint64_t block = 1; frees && block <= TICKS; block++) {
        made_up_release(session, ledger, block);
        session->time += clean_up * NS_PER_MS / TICKS;
    }
    session->time += idle;
    made_up_end_image(session, image, IMAGE_EXITED);
    return made_up_summary(session);
}

START_TEST(growth_is_judged_before_the_clean_up)
{
    g_autofree char *summary = summarize_leak(0, _i * 100, _i % 2 * 50 * NS_PER_MS, true);
    ck_assert_msg(strstr(summary, "1. Growing   19.5 MiB") &&
                      strstr(summary, "until the final clean-up"),
                  "%s", summary);
}
END_TEST

START_TEST(the_wait_for_a_snapshot_does_not_end_a_growth)
{
    g_autofree char *summary = summarize_leak(3 * NS_PER_SECOND, 100, 0, _i);
    ck_assert_msg(strstr(summary, "1. Growing   19.5 MiB"), "%s", summary);
}
END_TEST

START_TEST(growth_that_ends_in_idling_gets_no_verdict)
{
    g_autofree char *summary = summarize_leak(0, 0, 3 * NS_PER_SECOND, false);
    ck_assert_msg(strstr(summary, "fell idle") && !strstr(summary, "Growing"), "%s", summary);
}
END_TEST

START_TEST(few_samples_are_not_called_level)
{
    g_auto(server_t) server = attach(0, 0);
    for (int tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns)
        if (tick == 300 || tick == 500)
            allocate(&server, server.leak_stack, 64, SAMPLE_WEIGHT);
    expect_row(&server, 0, "leak", "too few samples");
    g_autofree char *summary = made_up_summary(server.session);
    ck_assert_msg(strstr(summary, "too few samples") && !strstr(summary, "No leak"), "%s", summary);
}
END_TEST

/* It doubles whenever it is full. In odd runs it stops filling early, which only RSS shows. */
START_TEST(a_buffer_that_doubles_is_growing_while_it_fills)
{
    bool stops = _i % 2;
    g_auto(server_t) server = attach(0, 1);
    uint64_t room = 0, used = 0, rate = 10000 + 1000 * (uint64_t)(_i / 2);
    for (int tick = 0; tick < TICKS; tick++, server.session->time += server.tick_ns) {
        used += stops && tick > TICKS * 6 / 10 ? 0 : rate;
        if (used > room) {
            uint64_t larger =
                allocate(&server, server.leak_stack, room = MAX(2 * room, 16 * KIB), 0);
            evict(&server, 0);
            server.entries[0] = larger;
        }
        if (tick % 50 == 0)
            read_rss(&server, MIB + used);
    }
    const char *verdict = table_text(made_up_table(server.session, "GROWTH"), 0, "VERDICT");
    ck_assert_int_eq(g_str_equal(verdict, "growing"), !stops);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_slow_leak_outranks_a_cache_that_fills_for_most_of_the_run, 0,
                        SEEDS);
    tcase_add_loop_test(tests, a_slow_leak_outranks_a_cache_that_evicts_at_random, 0, SEEDS);
    tcase_add_loop_test(tests, level_rss_gives_away_a_cache_that_has_not_turned_over_yet, 0, 2);
    tcase_add_loop_test(tests, growth_is_judged_before_the_clean_up, 0, 8);
    tcase_add_loop_test(tests, the_wait_for_a_snapshot_does_not_end_a_growth, 0, 2);
    tcase_add_test(tests, growth_that_ends_in_idling_gets_no_verdict);
    tcase_add_test(tests, few_samples_are_not_called_level);
    tcase_add_loop_test(tests, a_buffer_that_doubles_is_growing_while_it_fills, 0, 2 * SEEDS);
    tcase_add_loop_test(tests, sampling_noise_is_not_growth, 0, 5 * SEEDS);
    tcase_add_loop_test(tests, a_sampled_leak_is_found_among_short_lived_blocks, 0, SEEDS);
    tcase_add_loop_test(tests, a_leak_in_bursts_is_growing_and_a_single_burst_is_one_off, 0, SEEDS);
    tcase_add_loop_test(tests, buffers_that_are_reallocated_ever_larger_are_growing, 0, 3);
}
