/* Changes that are told in batches must give the report that they give one by one. */
#include "replay/batch.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define LEDGERS 2
#define STACKS 12
#define ADDRESSES 600
#define ROUNDS 60
#define ROUND_RECORDS 500

struct program {
    GRand *random;
    uint64_t time;
    uint32_t ledger, stacks[STACKS];
    bool is_live[LEDGERS + 1][ADDRESSES];
};

static void count_changes(void *count, G_GNUC_UNUSED const struct replay *replay,
                          const struct change_batch *batch)
{
    *(size_t *)count += batch->change_count;
}

static void ignore_change(G_GNUC_UNUSED void *count, G_GNUC_UNUSED const struct replay *replay,
                          G_GNUC_UNUSED const struct change *change)
{
}

static struct made_up_session *start(struct window window, struct program *program)
{
    struct made_up_session *session = made_up_new_with(window, true);
    for (uint32_t pid = 1; pid <= LEDGERS; pid++)
        made_up_ledger(session, made_up_image(session, pid, IMAGE_LAUNCHED), LAYER_HEAP);
    for (int i = 0; i < STACKS; i++) {
        g_autofree char *text = g_strdup_printf("take#%d <- part%d <- main", i % 5 + 1, i);
        program->stacks[i] = made_up_stack(session, text, STACK_WHOLE);
    }
    return session;
}

static bool one_in(struct program *program, int count)
{
    return !g_rand_int_range(program->random, 0, count);
}

/* Now and then a release is missing or unmatched, or a block is large or sampled. */
static struct packed_record next_event(struct program *program, struct record *other)
{
    GRand *random = program->random;
    program->time += one_in(program, 4) ? NS_PER_US * g_rand_int_range(random, 0, 5) : 0;
    if (one_in(program, 100))
        program->ledger = program->ledger % LEDGERS + 1;
    int place = g_rand_int_range(random, 0, one_in(program, 2) ? 3 : ADDRESSES);
    bool *is_live = &program->is_live[program->ledger][place];
    struct packed_record event = {program->time, 16 * (uint64_t)(place + 1), program->ledger,
                                  .thread = one_in(program, 20)};
    *is_live = !*is_live != one_in(program, 200);
    if (!*is_live) {
        event.kind = PACKED_RELEASE;
        return event;
    }
    event.stack = program->stacks[g_rand_int_range(random, 0, STACKS)];
    event.size =
        one_in(program, 2000) ? MIN_MEASURED_BLOCK : (uint64_t)g_rand_int_range(random, 0, 64) << 4;
    event.microseconds = one_in(program, 10);
    if (!one_in(program, 200))
        return event;
    packed_record_unpack(&event, other);
    other->allocation.flags = BLOCK_SAMPLED;
    other->allocation.size = 16;
    other->allocation.weight = 4096;
    return (struct packed_record){program->time, .kind = PACKED_OTHER};
}

static void assert_same_table(const struct table *table, const struct table *expected)
{
    ck_assert_uint_eq(table->cells->len, expected->cells->len);
    for (size_t row = 0; row < table_rows(table); row++) {
        for (size_t column = 0; column < table->columns->len; column++) {
            g_autofree char *got = cell_format(table_cell(table, row, column));
            g_autofree char *wanted = cell_format(table_cell(expected, row, column));
            if (!g_str_equal(got, wanted))
                ck_abort_msg("%s, row %zu, %s: %s, not %s", table->title, row,
                             (char *)table->columns->pdata[column], got, wanted);
        }
    }
}

START_TEST(batches_change_no_table)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct program program = {random, .ledger = 1};
    struct window window =
        _i % 2 ? (struct window){2000 * NS_PER_US, 11000 * NS_PER_US} : WHOLE_SESSION;
    OWNED(made_up_session) *single = start(window, &program), *batched = start(window, &program);
    static const struct batch_observer counter = {.changed = count_changes};
    size_t in_batches = 0;
    replay_observe(batched->replay,
                   (struct observer){ignore_change, .state = &in_batches, .batches = &counter});

    for (int round = 0; round < ROUNDS; round++) {
        struct packed_record packed[ROUND_RECORDS];
        struct record others[ROUND_RECORDS], *next = others;
        for (int i = 0; i < ROUND_RECORDS; i++) {
            packed[i] = next_event(&program, next);
            if (packed[i].kind != PACKED_OTHER)
                packed_record_unpack(&packed[i], next);
            replay_feed(single->replay, next);
            next += packed[i].kind == PACKED_OTHER;
        }
        replay_feed_packed(batched->replay,
                           &(struct record_batch){packed, ROUND_RECORDS, .others = others});
    }
    ck_assert_uint_gt(in_batches, ROUNDS * ROUND_RECORDS / 4);

    single->time = batched->time = program.time;
    made_up_table(single, "EXECUTION");
    made_up_table(batched, "EXECUTION");
    const GPtrArray *tables = batched->analysis->tables, *expected = single->analysis->tables;
    ck_assert_uint_eq(tables->len, expected->len);
    for (guint i = 0; i < tables->len; i++)
        assert_same_table(tables->pdata[i], expected->pdata[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, batches_change_no_table, 0, 4);
}
