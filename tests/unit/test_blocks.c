/* The heap ledger: pending releases, the filter's counts, pauses and arenas. */
#include "collect/ledgers/arenas.h"
#include "collect/ledgers/blocks.h"
#include "tests/unit/transcript.h"

#define RETURNS (EVENT_RETURN | EVENT_WANTED)
#define FAILS (EVENT_RETURN | EVENT_FAILED)

static const struct probe MALLOC = {.row = {ACTION_ALLOCATE, LAYER_HEAP, STATUS_NULL}};
static const struct probe REALLOC = {.row = {ACTION_RESIZE, LAYER_HEAP, STATUS_NULL}};
static const struct probe FREE = {.row = {ACTION_RELEASE, LAYER_HEAP, STATUS_UNSEEN}};
static const struct probe REALLOCF = {.row = {ACTION_RESIZE, LAYER_HEAP, STATUS_NULL},
                                      .traits = TRAIT_ALWAYS_RELEASES};
static const struct probe IN_ARENA = {.row = {ACTION_RESIZE, LAYER_HEAP, STATUS_NULL},
                                      .traits = TRAIT_IN_ARENA};

static struct block_ledger *ledger;
static uint32_t filter[FILTER_CELLS];
static bool is_paused;
static uint64_t arena;

static void apply(const struct probe *probe, uint32_t thread, unsigned flags, uint64_t old_address,
                  uint64_t address, uint64_t size)
{
    if (flags == RETURNS && address) /* as an engine does */
        filter[filter_cell(address)] += filter_unit(address);
    struct call call = {probe, thread, .flags = flags, .is_paused = is_paused,
                        .values = {old_address, address, size, [VALUE_ARENA] = arena}};
    block_ledger_apply(ledger, &call);
}

static void allocate(uint32_t thread, uint64_t address)
{
    apply(&MALLOC, thread, RETURNS, 0, address, 0x20);
}

static void enter(const struct probe *probe, uint32_t thread, uint64_t address)
{
    apply(probe, thread, 0, address, 0, 0);
}

static void change(enum arena_change what, uint32_t thread, uint64_t id, uint64_t parent)
{
    struct probe probe = {.traits = TRAIT_CHANGES_ARENA, .detail = &what};
    struct call call = {&probe, thread,
                        .values = {[VALUE_ARENA] = id, [VALUE_PARENT_ARENA] = parent}};
    block_ledger_apply(ledger, &call);
}

static void allocate_in(uint64_t id, uint32_t thread, uint64_t address)
{
    arena = id;
    apply(&IN_ARENA, thread, RETURNS, 0, address, 0x20);
    arena = 0;
    transcript_take();
}

static void set_up(void)
{
    ledger = block_ledger_new(&transcript_record_sink, 1, filter);
    is_paused = false;
    allocate(1, 0xa00);
    ASSERT_RECORDED("+a00:20@1");
}

/* Whatever has happened, each block is counted out exactly once. */
static void tear_down(void)
{
    block_ledger_free(ledger);
    uint32_t any = 0;
    for (uint32_t i = 0; i < FILTER_CELLS; i++)
        any |= filter[i];
    ck_assert_uint_eq(any, 0);
}

START_TEST(only_a_live_block_is_released)
{
    enter(&FREE, 2, 0xa10);
    enter(&FREE, 2, 0xa00);
    enter(&FREE, 2, 0xa00);
    ASSERT_RECORDED("-a00@2");
}

START_TEST(realloc_releases_at_its_return)
{
    enter(&REALLOC, 1, 0xa00);
    ASSERT_RECORDED("");
    apply(&REALLOC, 1, RETURNS, 0xa00, 0xa00, 0x40);
    ASSERT_RECORDED("-a00@1 +a00:40@1");
}

START_TEST(realloc_releases_sooner_if_another_thread_gets_the_address)
{
    enter(&REALLOC, 1, 0xa00);
    allocate(2, 0xa00);
    ASSERT_RECORDED("-a00@1 +a00:20@2");
    apply(&REALLOC, 1, RETURNS, 0xa00, 0xb00, 0x40);
    ASSERT_RECORDED("+b00:40@1");
    enter(&FREE, 2, 0xa00);
    ASSERT_RECORDED("-a00@2");
}

START_TEST(failed_realloc_keeps_the_block_and_reallocf_does_not)
{
    enter(&REALLOC, 1, 0xa00);
    apply(&REALLOC, 1, FAILS, 0xa00, 0, 0x40);
    allocate(1, 0xb00);
    ASSERT_RECORDED("!40@1 +b00:20@1");
    enter(&REALLOCF, 1, 0xa00);
    apply(&REALLOCF, 1, FAILS, 0xa00, 0, 0x40);
    ASSERT_RECORDED("!40@1 -a00@1");
}

START_TEST(free_inside_realloc_counts_once)
{
    enter(&REALLOC, 1, 0xa00);
    enter(&FREE, 1, 0xa00);
    allocate(2, 0xa00);
    apply(&REALLOC, 1, RETURNS, 0xa00, 0xb00, 0x40);
    ASSERT_RECORDED("-a00@1 +a00:20@2 +b00:40@1");
}

START_TEST(realloc_to_under_the_threshold_only_releases)
{
    enter(&REALLOC, 1, 0xa00);
    apply(&REALLOC, 1, EVENT_RETURN, 0xa00, 0xb00, 8);
    ASSERT_RECORDED("-a00@1");
}

START_TEST(pending_release_whose_return_was_lost_is_not_kept_by_another_call)
{
    enter(&REALLOC, 1, 0xa00);
    allocate(1, 0xb00);
    ASSERT_RECORDED("+b00:20@1");
}

START_TEST(pause_records_releases_alone)
{
    is_paused = true;
    enter(&REALLOC, 1, 0xa00);
    apply(&REALLOC, 1, RETURNS, 0xa00, 0xb00, 0x40);
    apply(&MALLOC, 1, FAILS, 0, 0, 0x40);
    is_paused = false;
    enter(&FREE, 1, 0xb00);
    ASSERT_RECORDED("-a00@1");
}

START_TEST(destroyed_arena_releases_its_blocks_and_those_of_arenas_inside)
{
    change(ARENA_NEST, 1, 8, 7);
    allocate_in(7, 1, 0xb00);
    allocate_in(8, 1, 0xc00);
    allocate_in(9, 1, 0xd00);
    allocate_in(7, 1, 0xe00);
    enter(&FREE, 1, 0xe00);
    allocate(1, 0xe00);
    ASSERT_RECORDED("-e00@1 +e00:20@1");
    change(ARENA_DESTROY, 2, 7, 0);
    ASSERT_RECORDED("-b00@2 -c00@2");
}

START_TEST(default_arena_is_the_threads_own_and_ends_with_the_arena)
{
    change(ARENA_SET_DEFAULT, 1, 7, 0);
    allocate_in(0, 1, 0xb00);
    allocate_in(0, 2, 0xc00);
    allocate(1, 0xd00);
    change(ARENA_DESTROY, 1, 7, 0);
    ASSERT_RECORDED("+d00:20@1 -b00@1");
    allocate_in(0, 1, 0xe00);
    change(ARENA_DESTROY, 1, 7, 0);
    ASSERT_RECORDED("");
}

START_TEST(blocks_outlive_an_arena_that_is_deleted_or_made_anew)
{
    allocate_in(7, 1, 0xb00);
    change(_i ? ARENA_DELETE : ARENA_CREATE, 1, 7, 0);
    change(ARENA_DESTROY, 1, 7, 0);
    ASSERT_RECORDED("");
}

START_TEST(arenas_that_claim_to_be_inside_each_other_still_end)
{
    change(ARENA_NEST, 1, 7, 7);
    change(ARENA_NEST, 1, 8, 7);
    change(ARENA_NEST, 1, 7, 8);
    allocate_in(8, 1, 0xb00);
    change(ARENA_DESTROY, 1, 7, 0);
    ASSERT_RECORDED("-b00@1");
}

void add_tests(TCase *tests)
{
    add_transcript_fixture(tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, only_a_live_block_is_released);
    tcase_add_test(tests, realloc_releases_at_its_return);
    tcase_add_test(tests, realloc_releases_sooner_if_another_thread_gets_the_address);
    tcase_add_test(tests, failed_realloc_keeps_the_block_and_reallocf_does_not);
    tcase_add_test(tests, free_inside_realloc_counts_once);
    tcase_add_test(tests, realloc_to_under_the_threshold_only_releases);
    tcase_add_test(tests, pending_release_whose_return_was_lost_is_not_kept_by_another_call);
    tcase_add_test(tests, pause_records_releases_alone);
    tcase_add_test(tests, destroyed_arena_releases_its_blocks_and_those_of_arenas_inside);
    tcase_add_test(tests, default_arena_is_the_threads_own_and_ends_with_the_arena);
    tcase_add_loop_test(tests, blocks_outlive_an_arena_that_is_deleted_or_made_anew, 0, 2);
    tcase_add_test(tests, arenas_that_claim_to_be_inside_each_other_still_end);
}
