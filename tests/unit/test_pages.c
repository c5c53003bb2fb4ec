/* The mapping ledger: pending releases, calls that interrupt each other, and pauses. */
#include <sys/mman.h>

#include "collect/ledgers/pages.h"
#include "process/procfs.h"
#include "tests/unit/transcript.h"

#define FAILS (EVENT_RETURN | EVENT_FAILED)

static struct page_ledger *ledger;
static bool is_paused;

static void apply(enum probe_action action, struct call call)
{
    call.probe = &(struct probe){.row = {action, LAYER_MAPPING}};
    call.is_paused = is_paused;
    page_ledger_apply(ledger, &call);
}

static void map(uint32_t thread, uint64_t address, uint64_t size)
{
    apply(ACTION_MAP, (struct call){.thread = thread,
                                    .flags = EVENT_RETURN,
                                    .values = {[VALUE_ADDRESS] = address,
                                               [VALUE_SIZE] = size,
                                               [VALUE_FLAGS] = MAP_ANONYMOUS,
                                               [VALUE_PROTECTION] = PROT_READ}});
}

static void unmap(uint32_t thread, unsigned flags, uint64_t address, uint64_t size)
{
    apply(ACTION_UNMAP, (struct call){.thread = thread,
                                      .flags = flags,
                                      .values = {address, [VALUE_OLD_SIZE] = size}});
}

/* Of the first mapping, to twice its size. */
static void remap(uint32_t thread, unsigned flags, uint64_t address)
{
    apply(ACTION_REMAP,
          (struct call){.thread = thread,
                        .flags = flags,
                        .values = {0x10000, address, 0x8000, [VALUE_OLD_SIZE] = 0x4000}});
}

static void set_up(void)
{
    g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    ledger = page_ledger_new(&transcript_record_sink, 1, regions, 0);
    is_paused = false;
    map(1, 0x10000, 0x3001);
    ASSERT_RECORDED("+10000:4000@1");
}

static void tear_down(void)
{
    page_ledger_free(ledger);
}

START_TEST(munmap_releases_whole_pages_at_its_return)
{
    unmap(2, 0, 0x11000, 1);
    ASSERT_RECORDED("");
    unmap(2, EVENT_RETURN, 0x11000, 1);
    ASSERT_RECORDED("-11000:1000@2");
}

START_TEST(munmap_releases_sooner_if_another_thread_gets_some_of_the_pages)
{
    unmap(1, 0, 0x10000, 0x4000);
    map(2, 0x12000, 0x1000);
    ASSERT_RECORDED("-10000:4000@1 +12000:1000@2");
    unmap(1, EVENT_RETURN, 0x10000, 0x4000);
    ASSERT_RECORDED("");
}

START_TEST(failed_munmap_keeps_the_pages)
{
    unmap(1, 0, 0x10000, 0x4000);
    unmap(1, FAILS, 0x10000, 0x4000);
    map(2, 0x12000, 0x1000);
    ASSERT_RECORDED("-12000:1000@2 +12000:1000@2");
}

START_TEST(mremap_moves_pages_whose_old_place_is_already_taken)
{
    remap(1, 0, 0);
    map(2, 0x10000, 0x1000);
    remap(1, EVENT_RETURN, 0x20000);
    ASSERT_RECORDED("-10000:4000@1 +10000:1000@2 +20000:8000@1");
}

START_TEST(failed_mremap_is_a_failure_and_keeps_the_pages)
{
    remap(1, 0, 0);
    remap(1, FAILS, UINT64_MAX);
    ASSERT_RECORDED("!8000@1");
}

START_TEST(signal_handler_leaves_the_release_that_it_interrupts_pending)
{
    unmap(1, 0, 0x10000, 0x4000);
    map(1, 0x20000, 0x1000);
    unmap(1, 0, 0x20000, 0x1000);
    unmap(1, EVENT_RETURN, 0x20000, 0x1000);
    ASSERT_RECORDED("+20000:1000@1 -20000:1000@1");
    unmap(1, EVENT_RETURN, 0x10000, 0x4000);
    ASSERT_RECORDED("-10000:4000@1");
}

START_TEST(signal_handler_may_map_and_unmap_the_very_pages_that_are_being_released)
{
    unmap(1, 0, 0x10000, 0x4000);
    map(1, 0x10000, 0x2000);
    unmap(1, 0, 0x10000, 0x1000);
    unmap(1, EVENT_RETURN, 0x10000, 0x1000);
    unmap(1, EVENT_RETURN, 0x10000, 0x4000);
    ASSERT_RECORDED("-10000:4000@1 +10000:2000@1 -10000:1000@1");
}

START_TEST(pause_records_releases_alone)
{
    is_paused = true;
    map(1, 0x13000, 0x2000);
    is_paused = false;
    unmap(1, 0, 0x13000, 0x2000);
    unmap(1, EVENT_RETURN, 0x13000, 0x2000);
    ASSERT_RECORDED("-13000:1000@1");
}

void add_tests(TCase *tests)
{
    add_transcript_fixture(tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, munmap_releases_whole_pages_at_its_return);
    tcase_add_test(tests, munmap_releases_sooner_if_another_thread_gets_some_of_the_pages);
    tcase_add_test(tests, failed_munmap_keeps_the_pages);
    tcase_add_test(tests, mremap_moves_pages_whose_old_place_is_already_taken);
    tcase_add_test(tests, failed_mremap_is_a_failure_and_keeps_the_pages);
    tcase_add_test(tests, signal_handler_leaves_the_release_that_it_interrupts_pending);
    tcase_add_test(tests, signal_handler_may_map_and_unmap_the_very_pages_that_are_being_released);
    tcase_add_test(tests, pause_records_releases_alone);
}
