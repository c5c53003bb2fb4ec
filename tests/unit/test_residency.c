/* The share of a site that was touched, whose mappings are an allocator's, and what is untraced. */
#include <string.h>

#include "analyzers/usage/residency.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define GIB (1024 * MIB)
#define ASSERT_SHARE(site, share) ck_assert_double_eq_tol(share_of(site), share, 0.03)

static struct made_up_session *session;
static uint32_t image, heap, pages;
static uint64_t next_address, peak_rss;

struct made_block {
    uint32_t ledger, site;
    uint64_t address, size;
};

static void read_peak(uint64_t rss, uint64_t peak)
{
    session->time += 100 * NS_PER_MS;
    peak_rss = MAX(peak_rss, peak);
    made_up_feed(session, (struct record){RECORD_PROCESS_MEMORY,
                                          .process_memory = {image, rss, peak_rss, .anonymous = rss,
                                                             .static_data = KIB}});
}

static void read_rss(uint64_t rss)
{
    read_peak(rss, rss);
}

static void set_up(void)
{
    session = made_up_new(WHOLE_SESSION);
    image = made_up_image(session, 7, IMAGE_LAUNCHED);
    heap = made_up_ledger(session, image, LAYER_HEAP);
    pages = made_up_ledger(session, image, LAYER_MAPPING);
    next_address = UINT64_C(0x7f0000001000);
    peak_rss = 0;
    read_rss(MIB);
}

static void tear_down(void)
{
    made_up_free(session);
}

static struct made_block add(struct allocation_record block)
{
    block.address = next_address;
    next_address += 4 * GIB;
    made_up_allocate(session, block);
    return (struct made_block){block.ledger, session->replay->sites->len - 1, block.address,
                               block.size};
}

static struct made_block allocate(uint32_t ledger, const char *stack, uint64_t size)
{
    return add((struct allocation_record){ledger, 1, made_up_stack(session, stack, STACK_WHOLE),
                                          .size = size});
}

static void release(struct made_block block)
{
    made_up_feed(session, (struct record){RECORD_RELEASE,
                                          .release = {block.ledger, 1, block.address,
                                                      block.ledger == pages ? block.size : 0, 0}});
}

static void measure(struct made_block block, uint64_t resident)
{
    made_up_feed(session,
                 (struct record){RECORD_RESIDENCY,
                                 .residency = {block.ledger, block.address, block.size, resident}});
}

static const struct analysis *finish(void)
{
    made_up_table(session, "EXECUTION");
    return session->analysis;
}

static double share_of(struct made_block block)
{
    return site_touched_share(finish(), block.site);
}

static const struct finding *untraced_finding(void)
{
    const GArray *findings = finish()->findings;
    for (guint i = 0; i < findings->len; i++)
        if (FINDING_AT(findings, i)->kind == FINDING_UNTRACED)
            return FINDING_AT(findings, i);
    return NULL;
}

START_TEST(pages_that_were_given_back_were_touched_but_are_not_resident)
{
    struct made_block area = allocate(pages, "buffer", 100 * MIB);
    measure(area, 50 * MIB);
    read_rss(51 * MIB);
    measure(area, 10 * MIB);
    read_rss(11 * MIB);
    ASSERT_SHARE(area, 0.5);
    struct resident_bytes resident = site_resident_bytes(finish(), area.site);
    ck_assert(resident.is_measured);
    ck_assert_uint_eq(resident.bytes, 10 * MIB);
}
END_TEST

START_TEST(with_no_measurement_a_reservation_gets_what_rss_leaves)
{
    struct made_block reservation = allocate(_i ? heap : pages, "reserve", GIB);
    struct made_block buffer = allocate(heap, "fill", 40 * MIB);
    read_rss(45 * MIB);
    ASSERT_SHARE(buffer, 1);
    ck_assert_double_lt(share_of(reservation) * GIB, 6.0 * MIB);
    ck_assert(!site_resident_bytes(finish(), reservation.site).is_measured);
}
END_TEST

START_TEST(a_block_from_after_the_last_reading_may_be_full)
{
    ASSERT_SHARE(allocate(heap, "late", GIB), 1);
}
END_TEST

START_TEST(a_block_freed_before_any_measurement_is_judged_by_the_peak_of_rss)
{
    measure(allocate(heap, "cache", 500 * MIB), 500 * MIB);
    read_rss(501 * MIB);
    struct made_block brief = allocate(heap, "brief", 200 * MIB);
    release(brief);
    read_peak(501 * MIB, _i ? 701 * MIB : 0);
    ASSERT_SHARE(brief, _i);
}
END_TEST

START_TEST(a_block_in_memory_that_the_allocator_had_kept_adds_no_rss_and_is_touched)
{
    read_rss(30 * MIB);
    struct made_block reused = allocate(heap, "reused", 20 * MIB);
    release(reused);
    read_rss(30 * MIB);
    ASSERT_SHARE(reused, 1);
}
END_TEST

START_TEST(a_block_filled_after_its_last_measurement_gets_the_new_peak)
{
    struct made_block block = allocate(heap, "late", 100 * MIB);
    measure(block, 0);
    read_rss(MIB);
    read_rss(MIB);
    if (_i)
        release(block);
    read_peak(MIB, 101 * MIB);
    made_up_end_image(session, image, _i ? IMAGE_EXITED : IMAGE_KILLED);
    ASSERT_SHARE(block, 1);
}
END_TEST

START_TEST(a_reservation_does_not_get_the_peak_of_another_block)
{
    struct made_block reservation = allocate(pages, "reserve", 100 * MIB);
    measure(reservation, 0);
    read_rss(MIB);
    read_rss(MIB);
    struct made_block buffer = allocate(heap, "fill", 80 * MIB);
    release(buffer);
    release(reservation);
    read_peak(MIB, 81 * MIB);
    ASSERT_SHARE(reservation, 0);
    ASSERT_SHARE(buffer, 1);
}
END_TEST

static const struct {
    const char *stack;
    bool is_allocator;
} MAPPERS[] = {
    {"os_pages_map <- je_pages_map <- main", true},
    {"_rjem_je_pages_map <- main", true},
    {"je_arrow_private_je_pages_map <- main", true},
    {"libjemalloc.so.2! <- main", true},
    {"unix_mmap <- _mi_prim_alloc <- main", true},
    {"MmapSysAllocator::Alloc(unsigned long) <- main", true},
    {"_PyMem_ArenaAlloc <- new_arena", true},
    {"python3.11! <- python3.11!PyUnicode_Concat", true},
    {"v8::base::OS::SetPermissions(void*) <- main", true},
    {"libjvm.so! <- main", true},
    {"x_cgo_mmap", true},
    {"load_pages <- main", false},
    {"app! <- app! <- app! <- libc.so.6!__libc_start_main", false},
    {"libc.so.6!pthread_create <- je_pages_map", false},
    {"libc.so.6! <- libc.so.6!pthread_create <- libjvm.so!", false},
    {"libnio.so! <- libjvm.so!", false},
};

START_TEST(an_allocator_is_known_by_the_frames_next_to_the_call)
{
    struct made_block area = allocate(pages, MAPPERS[_i].stack, MIB);
    ck_assert_int_eq(site_serves_allocator(finish(), area.site), MAPPERS[_i].is_allocator);
}
END_TEST

START_TEST(stripped_code_that_aligns_a_private_mapping_is_an_allocator)
{
    uint32_t stack = made_up_stack(
        session, _i == 1 ? "align <- app! <- app!" : "app! <- app! <- app!", STACK_WHOLE);
    struct made_block area =
        add((struct allocation_record){pages, 1, stack, .size = 8 * MIB, .shared_object = _i == 2});
    release((struct made_block){pages, 0, area.address, 4 * MIB - 4096});
    ck_assert_int_eq(site_serves_allocator(finish(), area.site), _i == 0);
}
END_TEST

START_TEST(without_the_heap_layer_no_mapping_is_set_aside)
{
    made_up_info(session, INFO_LAYERS, "mapping");
    struct made_block area = allocate(pages, "je_pages_map <- main", 100 * MIB);
    measure(area, 100 * MIB);
    read_rss(101 * MIB);
    ck_assert(!site_serves_allocator(finish(), area.site));
    ck_assert(!untraced_finding());
}
END_TEST

START_TEST(an_untraced_heap_is_said_to_grow_only_if_it_does)
{
    struct made_block area = allocate(pages, "je_pages_map <- main", GIB);
    for (uint64_t step = 1; step <= 20; step++) {
        uint64_t bytes = _i ? 5 * step * MIB : 100 * MIB;
        measure(area, bytes);
        read_rss(MIB + bytes);
    }
    const struct finding *finding = untraced_finding();
    ck_assert_uint_eq(finding->bytes, 100 * MIB);
    ck_assert(strstr(finding->text, "jemalloc in app"));
    ck_assert(strstr(finding->text, _i ? "kept growing" : "stopped growing"));
}
END_TEST

START_TEST(what_a_traced_allocator_keeps_in_its_arena_is_not_untraced)
{
    struct made_block arena = allocate(pages, "_mi_prim_alloc <- _mi_process_load", GIB);
    struct made_block block = allocate(heap, "main", 90 * MIB);
    measure(arena, 100 * MIB);
    read_rss(101 * MIB);
    release(block);
    read_rss(101 * MIB);
    ck_assert(!untraced_finding());
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, pages_that_were_given_back_were_touched_but_are_not_resident);
    tcase_add_loop_test(tests, with_no_measurement_a_reservation_gets_what_rss_leaves, 0, 2);
    tcase_add_test(tests, a_block_from_after_the_last_reading_may_be_full);
    tcase_add_loop_test(tests, a_block_freed_before_any_measurement_is_judged_by_the_peak_of_rss, 0,
                        2);
    tcase_add_test(tests, a_block_in_memory_that_the_allocator_had_kept_adds_no_rss_and_is_touched);
    tcase_add_loop_test(tests, a_block_filled_after_its_last_measurement_gets_the_new_peak, 0, 2);
    tcase_add_test(tests, a_reservation_does_not_get_the_peak_of_another_block);
    tcase_add_loop_test(tests, an_allocator_is_known_by_the_frames_next_to_the_call, 0,
                        G_N_ELEMENTS(MAPPERS));
    tcase_add_loop_test(tests, stripped_code_that_aligns_a_private_mapping_is_an_allocator, 0, 3);
    tcase_add_test(tests, without_the_heap_layer_no_mapping_is_set_aside);
    tcase_add_loop_test(tests, an_untraced_heap_is_said_to_grow_only_if_it_does, 0, 2);
    tcase_add_test(tests, what_a_traced_allocator_keeps_in_its_arena_is_not_untraced);
}
