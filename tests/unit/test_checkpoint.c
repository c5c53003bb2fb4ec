/* A session that is trimmed again and again, against a replay of all that was written to it. */
#include <fcntl.h>
#include <glib/gstdio.h>

#include "analyzers/usage/at_peak.h"
#include "base/units.h"
#include "checkpoint/trim.h"
#include "replay/load.h"
#include "session/format.h"
#include "session/writer.h"
#include "tests/unit/suite.h"

#define KEEP ((struct keep){.size = MIN_KEEP_SIZE})
#define STACKS 40
#define SLOTS 300
#define PAGE UINT64_C(4096)

enum {
    HEAP = 1,
    MAPPING
};

static char *parent;
static struct session_writer *writer;
static struct replay *whole;
static struct peaks *whole_peaks[2];
static GRand *dice;
static uint64_t now, slots[2][SLOTS], next_address;
static struct defined_ids ids;
static uint32_t stacks[STACKS], segment;

static uint32_t below(uint32_t limit)
{
    return g_rand_int(dice) % limit;
}

static void put(struct record record)
{
    record.time = now += (uint64_t)below(30) * NS_PER_US;
    session_writer_append(writer, &record);
    if (record.kind != RECORD_FORGET)
        replay_feed(whole, &record);
}

/* The address of its frame tells it from the others, whatever its id becomes. */
static uint32_t define_stack(uint64_t address)
{
    uint32_t frame = ++ids.last[ID_FRAME];
    put((struct record){RECORD_FRAME, .frame = {frame, FRAME_RETURN, 1, address}});
    put((struct record){RECORD_SYMBOL,
                        .symbol = {frame, 1, &(struct source_location){"f", "f.c", address}}});
    put((struct record){RECORD_STACK, .stack = {++ids.last[ID_STACK], STACK_WHOLE, frame}});
    return ids.last[ID_STACK];
}

static uint32_t start_image(enum layer layer)
{
    uint32_t id = ++ids.last[ID_IMAGE];
    put((struct record){RECORD_IMAGE_START,
                        .image_start = {id, 100 + id, id > 1, IMAGE_FORKED, "a", "/a", "a"}});
    put((struct record){RECORD_LEDGER, .ledger = {++ids.last[ID_LEDGER], id, layer, "host"}});
    return id;
}

static void begin(void)
{
    parent = g_dir_make_tmp("memtrace-test-XXXXXX", NULL);
    writer = session_writer_create_segmented(parent, "a", KEEP, NULL);
    whole = replay_new(WHOLE_SESSION);
    whole_peaks[0] = peaks_start(whole, PEAK_TOTAL, ALL_LAYERS);
    whole_peaks[1] = peaks_start(whole, PEAK_EXACT, 1U << LAYER_HEAP);
    dice = g_rand_new_with_seed(1);
    ids = NO_IDS_DEFINED;
    put((struct record){RECORD_MODULE, .module = {++ids.last[ID_MODULE], "/a", "ab"}});
    start_image(LAYER_HEAP);
    put((struct record){RECORD_LEDGER,
                        .ledger = {++ids.last[ID_LEDGER], 1, LAYER_MAPPING, "host"}});
    for (int i = 0; i < STACKS; i++)
        stacks[i] = define_stack(i + 1);
}

static void end(void)
{
    session_writer_discard(writer);
    session_writer_free(writer);
    ck_assert_int_eq(rmdir(parent), 0);
    g_free(parent);
    peaks_free(whole_peaks[0]);
    peaks_free(whole_peaks[1]);
    replay_free(whole);
    g_rand_free(dice);
}

static void trim(void)
{
    uint64_t needed;
    g_autoptr(GError) error = NULL;
    ck_assert(session_writer_flush(writer, NULL));
    ck_assert_msg(session_trim(session_writer_path(writer), KEEP, &needed, &error), "%s",
                  error->message);
    segment = session_writer_segment(writer);
}

static void change_heap(void)
{
    uint64_t *slot = &slots[0][below(SLOTS)];
    if (*slot && below(500))
        put((struct record){RECORD_RELEASE, .release = {HEAP, 1, *slot}});
    bool is_sampled = !below(8);
    uint64_t size = is_sampled ? 8 << below(4) : 1024 + below(below(3000) ? 5000 : 50000000);
    *slot = next_address += PAGE;
    put((struct record){RECORD_ALLOCATION,
                        .allocation = {HEAP, 1, stacks[below(STACKS)], is_sampled, *slot, size,
                                       1000, is_sampled ? 512 : 0}});
}

/* Often only the middle goes, which leaves two pieces. */
static void change_mappings(void)
{
    uint64_t *slot = &slots[1][below(SLOTS)], cut = below(4) ? 0 : PAGE;
    if (*slot)
        put((struct record){RECORD_RELEASE,
                            .release = {MAPPING, 1, *slot + cut, 4 * PAGE - 2 * cut}});
    *slot = next_address += 8 * PAGE;
    put((struct record){RECORD_ALLOCATION,
                        .allocation = {MAPPING, 1, stacks[below(STACKS)],
                                       below(2) * BLOCK_BACKS_HEAP, *slot, 4 * PAGE}});
}

static void run_child(void)
{
    uint32_t image = start_image(LAYER_HEAP), stack = define_stack(1000 + image);
    put((struct record){RECORD_ALLOCATION,
                        .allocation = {ids.last[ID_LEDGER], 2, stack, 0, PAGE, 2000 + below(999)}});
    put((struct record){RECORD_IMAGE_END, .image_end = {image, IMAGE_EXITED}});
    put((struct record){RECORD_FORGET, .forget = {ID_STACK, stack, 1}});
    put((struct record){RECORD_FORGET, .forget = {ID_FRAME, ids.last[ID_FRAME], 1}});
}

static void run_until(uint32_t last_segment)
{
    while (segment < last_segment) {
        (!below(200) ? run_child : below(20) ? change_heap : change_mappings)();
        if (session_writer_segment(writer) != segment)
            trim();
    }
}

static void finish(void)
{
    put((struct record){.kind = RECORD_END});
    ck_assert(session_writer_flush(writer, NULL));
}

static struct replay *load(void)
{
    struct replay *replay = replay_new(WHOLE_SESSION);
    ck_assert(replay_load(replay, session_writer_path(writer), NULL));
    return replay;
}

static uint64_t name_of(const struct replay *replay, const struct site *site)
{
    const struct catalog *catalog = &replay->catalog;
    const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, site->stack)->frame);
    ck_assert(!site->stack ||
              catalog_location(catalog, frame->first_location)->line == frame->address);
    return frame->address << 16 | site->ledger << 8 | site->flags;
}

static void assert_same_amount(struct amount got, struct amount expected)
{
    ck_assert_uint_eq(got.bytes, expected.bytes);
    ck_assert_uint_eq(got.count, expected.count);
}

static void assert_same_sums(const struct figures *got, const struct figures *expected,
                             const struct usage *usage, const struct usage *expected_usage)
{
    assert_same_amount(got->allocated, expected->allocated);
    ck_assert_uint_eq(got->releases, expected->releases);
    ck_assert_uint_eq(got->peak_bytes, expected->peak_bytes);
    ck_assert_uint_eq(got->allocation_time, expected->allocation_time);
    ck_assert_uint_eq(usage->peak_bytes, expected_usage->peak_bytes);
    ck_assert_uint_eq(usage->allocated_bytes, expected_usage->allocated_bytes);
    ck_assert_double_eq(usage->allocated_blocks, expected_usage->allocated_blocks);
}

START_TEST(blocks_totals_and_peaks_are_those_of_the_whole_run)
{
    g_rand_set_seed(dice, _i);
    run_until(30);
    finish();
    OWNED(replay) *kept = replay_new(WHOLE_SESSION);
    struct peaks *peaks[] = {peaks_start(kept, PEAK_TOTAL, ALL_LAYERS),
                             peaks_start(kept, PEAK_EXACT, 1U << LAYER_HEAP)};
    ck_assert(replay_load(kept, session_writer_path(writer), NULL));
    ck_assert(replay_is_complete(kept) && !kept->unmatched_releases);
    ck_assert_uint_gt(kept->catalog.checkpoint.end_time, now / 2);
    ck_assert_uint_eq(kept->catalog.process_count, whole->catalog.process_count);
    for (uint32_t id = HEAP; id <= MAPPING; id++) {
        const struct ledger *got = replay_ledger(kept, id), *all = replay_ledger(whole, id);
        assert_same_sums(&got->figures, &all->figures, &got->usage, &all->usage);
        assert_same_sums(&got->total->figures, &all->total->figures, &got->total->usage,
                         &all->total->usage);
        assert_same_amount(got->figures.live, all->figures.live);
        ck_assert_uint_eq(got->usage.live_bytes, all->usage.live_bytes);
        ck_assert_uint_eq(got->level_bytes, 0);
        ck_assert_uint_eq(peak_of(peaks[0], got).time, peak_of(whole_peaks[0], all).time);
    }
    unsigned compared = 0;
    for (uint32_t id = 1; id < whole->sites->len; id++) {
        const struct site *all = replay_site(whole, id);
        for (uint32_t own = 1; all->ledger <= MAPPING && own < kept->sites->len; own++) {
            const struct site *got = replay_site(kept, own);
            if (name_of(kept, got) != name_of(whole, all))
                continue;
            assert_same_amount(site_live_estimate(got), site_live_estimate(all));
            assert_same_amount(site_allocated_estimate(got), site_allocated_estimate(all));
            for (int kind = 0; kind < (all->ledger == HEAP && !all->flags ? 2 : 1); kind++)
                ck_assert_uint_eq(at_peak_amount(peaks[kind], kept, own).bytes,
                                  at_peak_amount(whole_peaks[kind], whole, id).bytes);
            compared++;
        }
    }
    ck_assert_uint_eq(compared, (uint64_t)4 * STACKS);
    peaks_free(peaks[0]);
    peaks_free(peaks[1]);
}
END_TEST

START_TEST(ended_images_and_forgotten_stacks_do_not_pile_up)
{
    run_until(40);
    finish();
    OWNED(replay) *kept = load();
    ck_assert_uint_lt(kept->catalog.images->len, whole->catalog.images->len / 4);
    ck_assert_uint_lt(kept->catalog.stacks->len, kept->catalog.images->len + STACKS + 10);
    ck_assert_uint_lt(kept->catalog.frames->len, kept->catalog.images->len + STACKS + 10);
}
END_TEST

START_TEST(a_gap_counts_only_while_it_may_affect_the_kept_events)
{
    run_child();
    put((struct record){RECORD_LOSS, .loss = {7}});
    put((struct record){RECORD_NOTE, .note = {NOTE_GAP, _i ? 1 : 2, "A gap."}});
    run_until(12);
    finish();
    OWNED(replay) *kept = load();
    ck_assert_int_eq(replay_is_complete(kept), !_i);
    ck_assert_uint_eq(kept->catalog.checkpoint.lost_events, 7);
    ck_assert(strstr(catalog_note(&kept->catalog, 0)->text, "Of the earlier events, 7 were lost"));
    ck_assert(g_str_has_suffix(catalog_note(&kept->catalog, 1)->text, "A gap."));
}
END_TEST

START_TEST(a_late_snapshot_of_a_dropped_image_is_left_out)
{
    uint32_t image = start_image(LAYER_HEAP);
    put((struct record){RECORD_IMAGE_END, .image_end = {image, IMAGE_EXITED}});
    run_until(12);
    put((struct record){RECORD_HEAP_SNAPSHOT, .heap_snapshot = {image, .doubt = ""}});
    put((struct record){RECORD_CONTENTS, .contents = {"late"}});
    put((struct record){RECORD_HEAP_SNAPSHOT, .heap_snapshot = {1, .doubt = ""}});
    put((struct record){RECORD_CONTENTS, .contents = {"kept"}});
    run_until(_i ? 24 : 12);
    finish();
    OWNED(session_reader) *reader = session_reader_open(session_writer_path(writer), NULL);
    g_autoptr(GString) types = g_string_new(NULL);
    for (const struct record *record; (record = session_reader_next(reader));)
        if (record->kind == RECORD_CONTENTS)
            g_string_append(types, record->contents.type);
    ck_assert_str_eq(types->str, "kept");
    ck_assert_int_eq(session_reader_state(reader, NULL), SESSION_WHOLE);
}
END_TEST

static char *path_of(const char *prefix, uint32_t number)
{
    return g_strdup_printf("%s/%s%u", session_writer_path(writer), prefix, number);
}

static uint32_t first_number(void)
{
    OWNED(session_reader) *reader = session_reader_open(session_writer_path(writer), NULL);
    return g_array_index(session_reader_segments(reader), struct segment_file, 0).number;
}

/* What a kill leaves at each step: a new segment's header, a new checkpoint, the old files. */
START_TEST(files_that_a_kill_leaves_are_ignored_and_then_removed)
{
    run_until(12);
    uint32_t first = first_number();
    g_autofree char *unfinished =
        g_build_filename(session_writer_path(writer), "checkpoint.new", NULL);
    g_autofree char *old_checkpoint = path_of("checkpoint-", first - 1);
    g_autofree char *old_segment = path_of("events-", first - 1);
    g_autofree char *new_segment = path_of("events-", segment + 1);
    const char *left[] = {unfinished, old_checkpoint, old_segment, new_segment};
    for (size_t i = 0; i < G_N_ELEMENTS(left); i++)
        ck_assert(g_file_set_contents(left[i], SESSION_MAGIC, -1, NULL));
    OWNED(replay) *kept = load();
    assert_same_amount(replay_ledger(kept, HEAP)->figures.live,
                       replay_ledger(whole, HEAP)->figures.live);
    unlink(new_segment);
    run_until(15);
    for (size_t i = 0; i < 3; i++)
        ck_assert(!g_file_test(left[i], G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST(a_file_that_is_cut_or_missing_is_told)
{
    run_until(12);
    finish();
    g_autofree char *path =
        path_of(_i == 0 ? "checkpoint-" : "events-", first_number() + (_i == 2));
    ck_assert_int_eq(_i == 2 ? unlink(path) : truncate(path, 2000), 0);
    OWNED(session_reader) *reader = session_reader_open(session_writer_path(writer), NULL);
    while (session_reader_next(reader))
        continue;
    const char *detail;
    ck_assert_int_eq(session_reader_state(reader, &detail),
                     _i == 2 ? SESSION_CUT : SESSION_DAMAGED);
    ck_assert_msg(strstr(detail, _i == 2 ? "cut short" : "ends early"), "%s", detail);
}
END_TEST

START_TEST(a_reader_follows_the_segments_until_it_falls_behind)
{
    OWNED(session_reader) *reader = session_reader_open(session_writer_path(writer), NULL);
    OWNED(replay) *followed = replay_new(WHOLE_SESSION);
    for (uint32_t last = 2; last <= 14; last += 2) {
        run_until(last);
        session_reader_catch_up(reader);
        for (const struct record *record; (record = session_reader_next(reader));)
            replay_feed(followed, record);
        assert_same_amount(replay_ledger(followed, HEAP)->figures.allocated,
                           replay_ledger(whole, HEAP)->figures.allocated);
    }
    ck_assert(session_reader_is_outdated(reader));
    run_until(26);
    session_reader_catch_up(reader);
    ck_assert_int_eq(session_reader_state(reader, NULL), SESSION_DAMAGED);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, blocks_totals_and_peaks_are_those_of_the_whole_run, 0, 3);
    tcase_add_test(tests, ended_images_and_forgotten_stacks_do_not_pile_up);
    tcase_add_loop_test(tests, a_gap_counts_only_while_it_may_affect_the_kept_events, 0, 2);
    tcase_add_loop_test(tests, a_late_snapshot_of_a_dropped_image_is_left_out, 0, 2);
    tcase_add_test(tests, files_that_a_kill_leaves_are_ignored_and_then_removed);
    tcase_add_loop_test(tests, a_file_that_is_cut_or_missing_is_told, 0, 3);
    tcase_add_test(tests, a_reader_follows_the_segments_until_it_falls_behind);
}
