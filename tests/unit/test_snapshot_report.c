/* The sections and findings of heap snapshots, on made-up records. */
#include <string.h>

#include "analyzers/snapshot/heap_snapshots.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define HEAP 1

static struct made_up_session *begin(struct window window)
{
    struct made_up_session *session = made_up_new(window);
    struct image_start_record start = {1, 7, 0, IMAGE_LAUNCHED, "app", "/opt/app", "app", 0};
    made_up_feed(session, (struct record){RECORD_IMAGE_START, .image_start = start});
    made_up_ledger(session, 1, LAYER_HEAP);
    return session;
}

static void add_snapshot(struct made_up_session *session, struct heap_snapshot_record head)
{
    head.image = 1;
    head.doubt = head.doubt ?: "";
    made_up_feed(session, (struct record){RECORD_HEAP_SNAPSHOT, .heap_snapshot = head});
}

static void add_holder(struct made_up_session *session, uint32_t parent, const char *step,
                       const char *type, uint64_t count, uint64_t bytes)
{
    struct holder_record holder = {parent, 0, 0, step, type, count, count, bytes, bytes};
    made_up_feed(session, (struct record){RECORD_HOLDER, .holder = holder});
}

static void add_held(struct made_up_session *session, uint32_t stack, enum reachability state,
                     uint32_t holder, struct amount amount)
{
    struct held_record held = {stack ? HEAP : 0,     stack, state, holder, .count = amount.count,
                               .bytes = amount.bytes};
    made_up_feed(session, (struct record){RECORD_HELD, .held = held});
}

/* Each of `stacks` gains `size` bytes 200 times in 4 seconds. */
static void grow(struct made_up_session *session, const uint32_t *stacks, size_t count,
                 uint64_t size)
{
    for (uint64_t i = 0; i < 200 * count; i++) {
        session->time += 20 * NS_PER_MS / count;
        made_up_allocate(session, (struct allocation_record){HEAP, 1, stacks[i % count], 0,
                                                             (i + 1) * MIB, .size = size});
    }
}

static size_t count_findings(struct made_up_session *session, const char *kind)
{
    const struct table *table = made_up_table(session, "FINDINGS");
    size_t count = 0;
    for (size_t i = 0; i < table_rows(table); i++)
        count += !strcmp(table_text(table, i, "KIND"), kind);
    return count;
}

static void assert_summary_has(struct made_up_session *session, const char *text)
{
    g_autofree char *summary = made_up_summary(session);
    ck_assert_msg(strstr(summary, text), "no '%s' in:\n%s", text, summary);
}

#define LIBRARY "/usr/lib/libfont.so!font_open"

static const struct {
    const char *stack; /* NULL if it was not recorded */
    struct amount amount;
    bool matters;
} LOSSES[] = {
    {"parse <- main", {1, 8}, true},
    {"/lib/libc.so.6!strdup <- parse <- main", {1, 8}, true},
    {LIBRARY " <- main", {2, 4 * KIB}, false},
    {LIBRARY " <- main", {50, 4 * KIB}, true},
    {LIBRARY " <- main", {1, MIB}, true},
    {LIBRARY " <- render@/src/app.py", {50, 100 * KIB}, false},
    {LIBRARY " <- render@/src/app.py", {500, 100 * KIB}, true},
    {LIBRARY " <- /lib/ld-linux-x86-64.so.2!_dl_init", {5000, 2 * MIB}, false},
    {NULL, {3, 4 * KIB}, false},
    {NULL, {3, 4 * MIB}, true},
};

START_TEST(whose_code_lost_it_decides_what_matters)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t stack = LOSSES[_i].stack ? made_up_stack(session, LOSSES[_i].stack, STACK_WHOLE) : 0;
    add_snapshot(session, (struct heap_snapshot_record){.trigger = SNAPSHOT_AT_EXIT});
    add_held(session, stack, LOST_DIRECTLY, 0, LOSSES[_i].amount);
    ck_assert_uint_eq(count_findings(session, "lost"), LOSSES[_i].matters);
    ck_assert_uint_eq(table_number(made_up_table(session, "LOST"), 0, "BYTES"),
                      LOSSES[_i].amount.bytes);
}
END_TEST

START_TEST(growth_that_is_lost_is_one_finding)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t stack = made_up_stack(session, "parse <- main", STACK_WHOLE);
    bool is_certain = _i;
    grow(session, &stack, 1, 64 * KIB);
    add_snapshot(session, (struct heap_snapshot_record){
                              .certainty = is_certain ? LOSS_CERTAIN : LOSS_UNCERTAIN,
                              .doubt = is_certain ? "" : "V8 may hide pointers"});
    add_held(session, stack, LOST_DIRECTLY, 0, (struct amount){200, 64 * KIB * 200});
    ck_assert_uint_eq(count_findings(session, "lost"), is_certain);
    ck_assert_uint_eq(count_findings(session, "growing"), !is_certain);
    ck_assert_uint_gt(table_number(made_up_table(session, "FINDINGS"), 0, "BYTES PER SECOND"), MIB);
    assert_summary_has(session, is_certain ? "1. Lost      12.5 MiB in 200 heap blocks, +"
                                           : "unreachable, not certain, as V8 may hide pointers");
}
END_TEST

START_TEST(lines_with_one_holder_are_one_story)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t stacks[] = {made_up_stack(session, "connect#10 <- main", STACK_WHOLE),
                         made_up_stack(session, "buffer#20 <- main", STACK_WHOLE)};
    struct amount each = {200, 64 * KIB * 200};
    grow(session, stacks, 2, 64 * KIB);
    add_snapshot(session, (struct heap_snapshot_record){.trigger = SNAPSHOT_BEFORE_CLEANUP});
    add_holder(session, 0, "app", "App", 1, 2 * each.bytes);
    add_holder(session, 1, "->clients", "list", 1, 2 * each.bytes);
    add_holder(session, 2, "[i]", "Client", 200, 2 * each.bytes);
    add_holder(session, 3, "->buffer", "", 200, each.bytes);
    add_held(session, stacks[0], REACHABLE, 3, each);
    add_held(session, stacks[1], REACHABLE, 4, each);
    add_snapshot(session, (struct heap_snapshot_record){.trigger = SNAPSHOT_AT_EXIT});

    const struct table *findings = made_up_table(session, "FINDINGS");
    ck_assert_str_eq(table_text(findings, 0, "HELD BY"), "app->clients (list of 200 Client)");
    ck_assert_str_eq(table_text(findings, 1, "HELD BY"),
                     "app->clients (list of 200 Client), through [i]->buffer");
    assert_summary_has(session, "and so is 12.5 MiB from app.c:20");
    const struct table *holders = made_up_table(session, "HOLDERS");
    ck_assert_uint_eq(table_rows(holders), 3);
    ck_assert_str_eq(table_text(holders, 0, "PATH"), "app->clients");
}
END_TEST

START_TEST(snapshots_count_by_their_own_time)
{
    OWNED(made_up_session) *session = begin((struct window){10, 20});
    session->time = 100;
    for (uint64_t time = 5; time <= 25; time += 5) {
        add_snapshot(session, (struct heap_snapshot_record){.time = time});
        add_held(session, 0, LOST_DIRECTLY, 0, (struct amount){1, time});
    }
    ck_assert_uint_eq(table_rows(made_up_table(session, "HEAP SNAPSHOTS")), 3);
    ck_assert_uint_eq(table_number(made_up_table(session, "LOST"), 0, "BYTES"), 20);
}
END_TEST

START_TEST(few_snapshots_keep_their_results)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    for (uint64_t i = 0; i < 1000; i++)
        add_snapshot(session, (struct heap_snapshot_record){.bytes = i == 300 ? MIB : i});
    for (guint i = 0; i < 1000; i++)
        ck_assert_int_eq(SNAPSHOT_AT(session->analysis->heap_snapshots, i)->holders != NULL,
                         i == 300 || i >= 998);
}
END_TEST

START_TEST(an_early_interim_snapshot_names_the_holder_of_a_large_leak)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t stack = made_up_stack(session, "subscribe <- main", STACK_WHOLE);
    grow(session, &stack, 1, MIB);
    add_snapshot(session, (struct heap_snapshot_record){.trigger = SNAPSHOT_INTERIM,
                                                        .certainty = LOSS_NOT_JUDGED});
    add_holder(session, 0, "listeners", "", 1, 20 * MIB);
    add_held(session, stack, REACHABLE, 1, (struct amount){20, 20 * MIB});
    assert_summary_has(session, "held by listeners");
}
END_TEST

START_TEST(invalid_holders_do_no_harm)
{
    OWNED(made_up_session) *session = begin(WHOLE_SESSION);
    uint32_t stack = made_up_stack(session, "parse <- main", STACK_WHOLE);
    add_holder(session, 0, "before any snapshot", "", 1, MIB);
    grow(session, &stack, 1, 64 * KIB);
    add_snapshot(session, (struct heap_snapshot_record){.bytes = MIB});
    add_holder(session, 1, "its own parent", "", 1, MIB);
    add_holder(session, UINT32_MAX, "", "", 0, UINT64_MAX);
    for (uint32_t parent = 2; parent < 10000; parent++)
        add_holder(session, parent, "[i]", "", UINT64_MAX, 0);
    add_held(session, stack, REACHABLE, UINT32_MAX, (struct amount){200, 16 * MIB});
    ck_assert_str_eq(table_text(made_up_table(session, "FINDINGS"), 0, "HELD BY"), "");
    const struct table *holders = made_up_table(session, "HOLDERS");
    for (size_t i = 0; i < table_rows(holders); i++)
        ck_assert_uint_lt(strlen(table_text(holders, i, "PATH")), KIB);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, whose_code_lost_it_decides_what_matters, 0, G_N_ELEMENTS(LOSSES));
    tcase_add_loop_test(tests, growth_that_is_lost_is_one_finding, 0, 2);
    tcase_add_test(tests, lines_with_one_holder_are_one_story);
    tcase_add_test(tests, snapshots_count_by_their_own_time);
    tcase_add_test(tests, few_snapshots_keep_their_results);
    tcase_add_test(tests, an_early_interim_snapshot_names_the_holder_of_a_large_leak);
    tcase_add_test(tests, invalid_holders_do_no_harm);
}
