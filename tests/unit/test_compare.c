#include "analyzers/compare/compare.h"
#include "output/summary/summary.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define LEDGER 1

static struct made_up_session *sessions[SIDE_COUNT];
static struct comparison *comparison;
static GPtrArray *tables;
static uint64_t next_address;

static void set_up(void)
{
    EACH_SIDE (side)
        sessions[side] = made_up_new(WHOLE_SESSION);
    comparison = comparison_start(
        (struct replay *[]){sessions[SIDE_BASE]->replay, sessions[SIDE_OTHER]->replay},
        (const char *[]){"old", "new"});
    EACH_SIDE (side)
        made_up_ledger(sessions[side], made_up_image(sessions[side], 100 + side, IMAGE_LAUNCHED),
                       LAYER_POOL);
}

static void tear_down(void)
{
    g_clear_pointer(&tables, g_ptr_array_unref);
    comparison_free(comparison);
    EACH_SIDE (side)
        made_up_free(sessions[side]);
}

/* The shown cells of `columns`, which end in NULL, with a semicolon after each row. Free it. */
static char *rows_of(const char *title, const char *const *columns)
{
    if (!comparison->stacks) {
        EACH_SIDE (side)
            made_up_feed(sessions[side], (struct record){.kind = RECORD_END});
        ck_assert(comparison_finish(comparison, &(struct comparison_options){.layer = LAYER_COUNT},
                                    NULL));
        tables = comparison_tabulate(comparison);
    }
    const struct table *table = tables_find(tables, title);
    GString *text = g_string_new(NULL);
    for (size_t row = 0; row < table_rows(table); row++) {
        for (const char *const *name = columns; *name; name++) {
            g_autofree char *cell = cell_format(table_named_cell(table, row, *name));
            g_string_append_printf(text, "%s%c", cell, name[1] ? ' ' : ';');
        }
    }
    return g_string_free(text, FALSE);
}

#define ASSERT_ROWS(expected, title, ...)                                            \
    do {                                                                             \
        g_autofree char *rows = rows_of(title, (const char *[]){__VA_ARGS__, NULL}); \
        ck_assert_str_eq(rows, expected);                                            \
    } while (0)

static uint64_t allocate(enum side side, uint32_t thread, uint32_t stack, uint64_t size)
{
    next_address += 1 << 20;
    made_up_allocate(
        sessions[side],
        (struct allocation_record){LEDGER, thread, stack, .address = next_address, .size = size});
    return next_address;
}

/* A stack of one frame, which has no name if `line` is 0. */
static uint32_t stack_at(enum side side, uint32_t module, uint64_t address, uint32_t line)
{
    const struct catalog *catalog = &sessions[side]->replay->catalog;
    uint32_t frame = catalog->frames->len, stack = catalog->stacks->len;
    made_up_feed(sessions[side],
                 (struct record){RECORD_FRAME, .frame = {frame, FRAME_RETURN, module, address}});
    struct source_location location = {"work", "a.c", line};
    if (line)
        made_up_feed(sessions[side],
                     (struct record){RECORD_SYMBOL, .symbol = {frame, 1, &location}});
    made_up_feed(sessions[side],
                 (struct record){RECORD_STACK, .stack = {stack, STACK_WHOLE, frame}});
    return stack;
}

static void launch(enum side side, uint32_t thread, enum launch_kind kind, const char *name)
{
    uint32_t id = sessions[side]->replay->catalog.texts->len;
    made_up_feed(sessions[side], (struct record){RECORD_STRING, .string = {id, name}});
    made_up_feed(sessions[side],
                 (struct record){RECORD_LAUNCH, .launch = {kind, 1, thread, .name = id}});
}

static void run_operator(enum side side, uint32_t thread, const char *name, uint64_t bytes)
{
    launch(side, thread, LAUNCH_OPERATOR, name);
    allocate(side, thread, STACK_NONE, bytes);
    launch(side, thread, LAUNCH_OPERATOR_END, name);
}

static const struct {
    uint32_t blocks[SIDE_COUNT][4][2]; /* line and size */
    const char *expected;
} LINES[] = {
    {{{{9, 1}, {10, 2}}, {{10, 1}, {11, 2}}}, ""},
    {{{{9, 1}, {10, 2}}, {{10, 1}, {11, 5}}}, "a.c:10 a.c:11 3;"},
    {{{{10, 1}, {20, 2}}, {{10, 1}, {20, 7}, {21, 2}}}, " a.c:20 7;"},
    {{{{10, 1}, {20, 2}}, {{10, 1}, {15, 9}, {20, 4}}}, " a.c:15 9;a.c:20 a.c:20 2;"},
    {{{{10, 1}, {10, 2}, {20, 4}}, {{10, 3}}}, "a.c:20 a.c:20 -4;a.c:10 a.c:10 0;"},
};

START_TEST(lines_of_one_function_are_paired)
{
    EACH_SIDE (side) {
        for (const uint32_t(*block)[2] = LINES[_i].blocks[side]; (*block)[0]; block++)
            allocate(side, 1, stack_at(side, 0, next_address, (*block)[0]), (*block)[1]);
    }
    ASSERT_ROWS(LINES[_i].expected, "TOP ALLOCATORS", "BASE SOURCE", "SOURCE", "BYTES CHANGE");
}
END_TEST

START_TEST(offsets_count_only_within_one_build)
{
    EACH_SIDE (side) {
        made_up_feed(sessions[side], (struct record){RECORD_MODULE, .module = {1, "/same", "aa"}});
        made_up_feed(sessions[side],
                     (struct record){RECORD_MODULE, .module = {2, "/rebuilt", side ? "bb" : "cc"}});
        for (uint32_t module = 0; module <= 2; module++)
            allocate(side, 1, stack_at(side, module, 0x10 + side, 0), 8 << module);
    }
    ASSERT_ROWS("same+0x10 base;same+0x11 other;", "LIVE AT END", "FUNCTION", "IN");
}
END_TEST

START_TEST(processes_add_up)
{
    struct made_up_session *other = sessions[SIDE_OTHER];
    allocate(SIDE_BASE, 1, made_up_stack(sessions[SIDE_BASE], "load <- main", STACK_WHOLE), 10);
    uint32_t stack = made_up_stack(other, "load <- main", STACK_WHOLE);
    uint32_t child = made_up_ledger(other, made_up_image(other, 200, IMAGE_FORKED), LAYER_POOL);
    made_up_release(other, LEDGER, allocate(SIDE_OTHER, 1, stack, 10));
    made_up_allocate(other, (struct allocation_record){child, 2, stack, .address = 16, .size = 10});
    ASSERT_ROWS("load <- main 1 10;", "AT PEAK", "CALL STACK", "COUNT CHANGE", "BYTES CHANGE");
    ASSERT_ROWS("", "LIVE AT END", "FUNCTION");
}
END_TEST

#define INTERVAL (64 * KIB)

/* Adds a ledger that is sampled at INTERVAL to each side, and returns its id. */
static uint32_t add_sampled_heaps(void)
{
    EACH_SIDE (side) {
        made_up_info(sessions[side], INFO_THRESHOLD, "1024");
        made_up_info(sessions[side], INFO_SAMPLE_INTERVAL, "65536");
        made_up_ledger(sessions[side], 1, LAYER_HEAP);
    }
    return LEDGER + 1;
}

static void take_samples(enum side side, uint32_t heap, uint32_t stack, unsigned count)
{
    while (count--)
        made_up_allocate(sessions[side],
                         (struct allocation_record){heap, 1, stack, BLOCK_SAMPLED,
                                                    next_address += 64, 64, .weight = INTERVAL});
}

static const struct {
    unsigned samples[SIDE_COUNT][3]; /* on lines 1 to 3 of one function */
    const char *expected;
} SAMPLES[] = {
    {{{1000}, {1100}}, ""},
    {{{1000}, {1300}}, "a.c:1 both 307200 1;"},
    {{{0, 1000, 2}, {3, 1050, 0}}, ""},
    {{{0, 1000}, {30, 1000}}, "a.c:1 other 30720 1;"},
    {{{1}, {20, 21, 20}}, "a.c:2 both 61440 3;"},
};

START_TEST(a_change_must_exceed_the_sampling_error)
{
    uint32_t heap = add_sampled_heaps();
    EACH_SIDE (side)
        for (uint32_t line = 1; line <= 3; line++)
            take_samples(side, heap, stack_at(side, 0, line, line),
                         SAMPLES[_i].samples[side][line - 1]);
    ASSERT_ROWS(SAMPLES[_i].expected, "LIVE AT END", "SOURCE", "IN", "COUNT CHANGE", "STACKS");
}
END_TEST

START_TEST(a_peak_that_noise_moved_is_no_change)
{
    uint32_t heap = add_sampled_heaps();
    EACH_SIDE (side) {
        take_samples(side, heap, stack_at(side, 0, 1, 1), 100);
        /* Two phases of one size. The side that takes a further sample peaks in the second. */
        for (uint32_t line = 2; line <= 3; line++) {
            made_up_allocate(sessions[side],
                             (struct allocation_record){heap, 1, stack_at(side, 0, line, line),
                                                        .address = 16, .size = 100 * MIB});
            made_up_release(sessions[side], heap, 16);
            take_samples(side, heap, stack_at(side, 0, 4, 4), side);
        }
    }
    ASSERT_ROWS("", "AT PEAK", "SOURCE");
    ASSERT_ROWS("65536;0;", "MEMORY SUMMARY", "TOTAL PEAK BYTES CHANGE");
}
END_TEST

START_TEST(operators_are_aligned_and_repeats_folded)
{
    for (int step = 0; step < 4; step++) {
        EACH_SIDE (side) {
            run_operator(side, 1, "mm", 100);
            run_operator(side, 1, side ? "gelu" : "relu", side ? 7 : 5);
            run_operator(side, 1, "mm", side ? 300 : 100);
        }
    }
    ASSERT_ROWS("mm both 4 100 300 800 3;gelu other 4 N/A 7 28 2;relu base 4 5 N/A -20 N/A;",
                "OPERATORS", "NAME", "IN", "COUNT", "BASE NET BYTES", "OTHER NET BYTES",
                "TOTAL CHANGE", "OTHER POSITION");
}
END_TEST

START_TEST(the_interleaving_of_threads_is_no_change)
{
    EACH_SIDE (side) {
        launch(side, 1, LAUNCH_OPERATOR, "forward");
        if (side == SIDE_OTHER)
            run_operator(side, 2, "load", 50);
        allocate(side, 1, STACK_NONE, 10);
        launch(side, 1, LAUNCH_OPERATOR_END, "forward");
        run_operator(side, 1, "backward", 20);
        if (side == SIDE_BASE)
            run_operator(side, 2, "load", 50);
    }
    ASSERT_ROWS("3 0;", "COMPARISON", "Other Operators", "Differing Operators");
}
END_TEST

START_TEST(a_kernel_has_what_came_and_went_since_the_last)
{
    EACH_SIDE (side) {
        uint64_t input = allocate(side, 0, STACK_NONE, 100);
        launch(side, 0, LAUNCH_KERNEL, "fill");
        if (side == SIDE_OTHER)
            made_up_release(sessions[side], LEDGER, input);
        allocate(side, 0, STACK_NONE, 30);
        launch(side, 0, LAUNCH_KERNEL, "saxpy");
    }
    ASSERT_ROWS("saxpy 30 -70 -100;", "KERNELS", "NAME", "BASE NET BYTES", "OTHER NET BYTES",
                "CHANGE");
}
END_TEST

START_TEST(the_summary_says_what_is_doubtful_and_keeps_names_inert)
{
    made_up_feed(sessions[SIDE_BASE], (struct record){RECORD_LOSS, .loss = {3}});
    run_operator(SIDE_OTHER, 1, "mm", 1);
    allocate(SIDE_OTHER, 1, made_up_stack(sessions[SIDE_OTHER], "a\033cb", STACK_WHOLE), 9);
    ASSERT_ROWS("no yes;", "COMPARISON", "Base Complete", "Other Complete");
    g_autofree char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    summary_print_comparison(stream, comparison);
    fclose(stream);
    ck_assert(strstr(text, "BASE is incomplete") && strstr(text, "BASE has no operators"));
    ck_assert(strstr(text, "cb (app.c:7)") && !strchr(text, '\033'));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, lines_of_one_function_are_paired, 0, G_N_ELEMENTS(LINES));
    tcase_add_test(tests, offsets_count_only_within_one_build);
    tcase_add_test(tests, processes_add_up);
    tcase_add_loop_test(tests, a_change_must_exceed_the_sampling_error, 0, G_N_ELEMENTS(SAMPLES));
    tcase_add_test(tests, a_peak_that_noise_moved_is_no_change);
    tcase_add_test(tests, operators_are_aligned_and_repeats_folded);
    tcase_add_test(tests, the_interleaving_of_threads_is_no_change);
    tcase_add_test(tests, a_kernel_has_what_came_and_went_since_the_last);
    tcase_add_test(tests, the_summary_says_what_is_doubtful_and_keeps_names_inert);
}
