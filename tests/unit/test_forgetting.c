/* What a sweep forgets, and what it keeps. */
#include "collect/ledgers/blocks.h"
#include "collect/ledgers/stacks.h"
#include "snapshot/model/heap.h"
#include "tests/unit/transcript.h"

#define SINK (&transcript_record_sink)

static const struct probe MALLOC = {.row = {ACTION_ALLOCATE, LAYER_HEAP, STATUS_NULL}};
static const struct probe FREE = {.row = {ACTION_RELEASE, LAYER_HEAP, STATUS_UNSEEN}};

static struct stack_table *table;

static void begin(void)
{
    table = stack_table_new(SINK, NULL);
}

static void end(void)
{
    stack_table_free(table);
}

static uint32_t stack_at(uint64_t address)
{
    return stack_table_add_named(table, address, &(struct source_location){"f", "f.c", 1}, 1);
}

START_TEST(stack_lasts_while_it_is_used_or_kept)
{
    uint32_t used = stack_at(1), idle = stack_at(2), kept = stack_at(3);
    stack_table_sweep(table);
    ASSERT_RECORDED("");
    ck_assert_uint_eq(stack_at(1), used);
    id_table_keep(&SINK->stack_ids, kept);
    stack_table_sweep(table);
    g_autofree char *forgotten = g_strdup_printf("stack:%u+1 frame:2+1", idle);
    ASSERT_RECORDED(forgotten);
    ck_assert_uint_eq(stack_at(1), used);
    ck_assert_uint_eq(stack_at(3), kept);
    ck_assert_uint_eq(stack_at(2), kept + 1);
}

START_TEST(dropped_module_is_forgotten_once)
{
    stack_table_drop_module(table, 7);
    stack_table_sweep(table);
    stack_table_sweep(table);
    ASSERT_RECORDED("module:7+1");
}

START_TEST(string_comes_back_under_a_new_id)
{
    for (const char *const *text = (const char *[]){"a", "b", "c", NULL}; *text; text++)
        record_sink_string(SINK, *text);
    record_sink_sweep_strings(SINK);
    record_sink_string(SINK, "c");
    record_sink_sweep_strings(SINK);
    ASSERT_RECORDED("string:1+2");
    ck_assert_uint_eq(record_sink_string(SINK, "c"), 3);
    ck_assert_uint_eq(record_sink_string(SINK, "a"), 4);
}

START_TEST(gap_is_noted_again)
{
    for (int i = 0; i < 4; i++) {
        notes_add(SINK->notes, NOTE_GAP | NOTE_IS_QUIET, 0, "A gap.");
        if (i == 1)
            notes_forget(SINK->notes);
    }
    ASSERT_RECORDED("gap gap");
}

START_TEST(compaction_during_a_pass_hides_no_live_block)
{
    enum {
        COUNT = 100
    };
    struct block_ledger *ledger = block_ledger_new(SINK, 1, NULL);
    block_ledger_keep_details(ledger);
    uint32_t stacks[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        block_ledger_apply(ledger,
                           &(struct call){&MALLOC, 1, stacks[i] = stack_at(i),
                                          EVENT_RETURN | EVENT_WANTED, .values = {0, 16 + 16 * i}});
    for (uint64_t i = 0; i < COUNT; i += 2)
        block_ledger_apply(ledger, &(struct call){&FREE, 1, .values = {16 + 16 * i}});
    stack_table_sweep(table);

    block_ledger_keep_ids(ledger);
    ck_assert_uint_eq(block_ledger_keep_more(ledger, 10), 10);
    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct recorded_block));
    block_ledger_list(ledger, listed);
    while (block_ledger_keep_more(ledger, 10))
        continue;
    stack_table_sweep(table);
    for (int i = 1; i < COUNT; i += 2)
        ck_assert_uint_eq(stack_at(i), stacks[i]);
    ck_assert_uint_ne(stack_at(0), stacks[0]);
    block_ledger_free(ledger);
}

void add_tests(TCase *tests)
{
    add_transcript_fixture(tests);
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, stack_lasts_while_it_is_used_or_kept);
    tcase_add_test(tests, dropped_module_is_forgotten_once);
    tcase_add_test(tests, string_comes_back_under_a_new_id);
    tcase_add_test(tests, gap_is_noted_again);
    tcase_add_test(tests, compaction_during_a_pass_hides_no_live_block);
}
