/* INEFFICIENT MEMORY, on made-up sessions. */
#include <string.h>

#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define TITLE "INEFFICIENT MEMORY"
#define UNIT 1000
#define POOL 1
#define DEVICE 2

static struct made_up_session *begin(const char *device)
{
    struct made_up_session *session = made_up_new(WHOLE_SESSION);
    made_up_image(session, 1, IMAGE_LAUNCHED);
    made_up_feed(session, (struct record){RECORD_LEDGER, .ledger = {POOL, 1, LAYER_POOL, device}});
    made_up_feed(session,
                 (struct record){RECORD_LEDGER, .ledger = {DEVICE, 1, LAYER_DEVICE, device}});
    return session;
}

static uint32_t add_text(struct made_up_session *session, const char *text)
{
    uint32_t id = session->replay->catalog.texts->len;
    made_up_feed(session, (struct record){RECORD_STRING, .string = {id, text}});
    return id;
}

static void launch(struct made_up_session *session, enum launch_kind kind, uint32_t name)
{
    made_up_feed(session, (struct record){RECORD_LAUNCH, .launch = {kind, 1, 1, .name = name}});
}

static void mem_access(struct made_up_session *session, uint32_t ledger, uint64_t address)
{
    made_up_feed(session,
                 (struct record){RECORD_ACCESS, .access = {ledger, 1, .address = address}});
}

static void allocate(struct made_up_session *session, uint32_t ledger, uint32_t stack,
                     uint64_t address, uint64_t size)
{
    made_up_allocate(session,
                     (struct allocation_record){ledger, 1, stack, 0, address, .size = size});
}

/*
 * A block is a letter, which also names its stack. The words are:
 *   a5 allocate 5 units   -a release   a touch   k kernel   ( and ) operator   (e an `empty` one
 *   =a a weight   ~a a gradient   step   pause   resume
 *   .9 nine operators   loss   exit   kill   left   pool, device: the ledger
 *   managed, torch: the kind of the blocks that follow
 */
static void play(struct made_up_session *session, const char *script)
{
    g_auto(GStrv) words = g_strsplit(script, " ", -1);
    uint32_t ledger = POOL, flags = 0;
    const char *inner = "";
    for (char **each = words; *each; each++) {
        const char *word = *each;
        if (!strcmp(word, "pool") || !strcmp(word, "device")) {
            ledger = *word == 'p' ? POOL : DEVICE;
        } else if (!strcmp(word, "managed")) {
            flags = BLOCK_MANAGED;
        } else if (!strcmp(word, "torch")) {
            inner = "libc10_cuda.so! <- ";
        } else if (!strcmp(word, "step")) {
            made_up_feed(session, (struct record){RECORD_MARK, .mark = {MARK_STEP, 1, 1}});
        } else if (!strcmp(word, "pause") || !strcmp(word, "resume")) {
            made_up_feed(session, (struct record){RECORD_PAUSE, .pause = {1, *word == 'p'}});
        } else if (!strcmp(word, "loss")) {
            made_up_feed(session, (struct record){RECORD_LOSS, .loss = {1}});
        } else if (!strcmp(word, "exit") || !strcmp(word, "kill") || !strcmp(word, "left")) {
            made_up_end_image(session, 1,
                              *word == 'e'   ? IMAGE_EXITED
                              : *word == 'k' ? IMAGE_KILLED
                                             : IMAGE_LEFT);
        } else if (*word == 'k' || *word == ')') {
            launch(session, *word == 'k' ? LAUNCH_KERNEL : LAUNCH_OPERATOR_END, 0);
        } else if (*word == '(') {
            launch(session, LAUNCH_OPERATOR,
                   add_text(session, word[1] ? "aten::empty_like" : "aten::nonempty"));
        } else if (*word == '.') {
            for (uint64_t i = 2 * g_ascii_strtoull(word + 1, NULL, 10); i > 0; i--)
                launch(session, i % 2 ? LAUNCH_OPERATOR_END : LAUNCH_OPERATOR, 0);
        } else if (*word == '=' || *word == '~') {
            uint32_t name = add_text(session, *word == '=' ? "weight" : "gradient");
            struct owner_record owner = {ledger, name, word[1] << 20};
            made_up_feed(session, (struct record){RECORD_OWNER, .owner = owner});
        } else if (*word == '-') {
            made_up_release(session, ledger, word[1] << 20);
        } else if (!word[1]) {
            mem_access(session, ledger, *word << 20);
        } else {
            g_autofree char *stack = g_strdup_printf("%s%c", inner, g_ascii_tolower(*word));
            made_up_allocate(session,
                             (struct allocation_record){
                                 ledger, 1, made_up_stack(session, stack, STACK_WHOLE), flags,
                                 *word << 20, .size = UNIT * g_ascii_strtoull(word + 1, NULL, 10)});
        }
    }
}

static char *findings(struct made_up_session *session)
{
    const struct table *table = made_up_table(session, TITLE);
    GString *text = g_string_new(table ? "" : "no section");
    for (size_t row = 0; table && row < table_rows(table); row++)
        g_string_append_printf(
            text, "%s%s %s %lu", row ? ", " : "", table_text(table, row, "FUNCTION"),
            table_text(table, row, "PATTERN"), table_number(table, row, "SAVED BYTES") / UNIT);
    return g_string_free(text, FALSE);
}

static const struct {
    const char *device, *script, *findings;
} CASES[] = {
    {"cuda:0", "a5 b9 k b -b k a -a", "a early allocation 5"},
    {"cuda:0", "a5 k a b9 k b -b -a", "a late deallocation 5"},
    {"cuda:0", "a5 b9 k b -b -a", "a unused 5"},
    /* Four events of b's, and the operators. */
    {"cuda:0", "a5 k a b9 k b k b -b .2997 k a -a", "a temporary idleness 5"},
    {"cuda:0", "a5 k a b9 k b k b -b .2996 k a -a", ""},
    /* The peak moves: to the block's own use, to another step, or not at all. */
    {"cuda:0", "a5 b2 k b -b k a -a", "a early allocation 2"},
    {"cuda:0", "a5 k a b9 k b -b -a c12 k c -c", "a late deallocation 2"},
    {"cuda:0", "a5 k a b9 k b -b -a c14 k c -c", ""},
    /* A fix mends all the blocks of a stack, in all steps. */
    {"cuda:0", "a5 A4 b9 k b -b -a -A a8 b9 k b -b -a", "a unused 9"},
    {"cuda:0", "a1 c3 k c b9 k b -b -a -c", "c late deallocation 3, a unused 1"},
    {"cuda:0", "a1 b99 k b -b -a", "a unused 1"},
    {"cuda:0", "a1 b100 k b -b -a", ""},
    /* An operator needs its inputs, outputs and scratch space from its start to its end. */
    {"host", "( a5 ) a ( a b9 c3 -c ) b -a ( b ) -b", ""},
    {"host", "( a5 ) a ( a ( ) b9 k ( ) ) b -a -b", ""},
    {"host", "(e a5 ) a ( c9 -c ) a -a", ""},
    {"host", "( a5 ) a ( b9 ) b -b -a", "a late deallocation 5"},
    {"host", "(e a5 ) a ( b9 ) b -b ( a ) a -a", "a early allocation 5"},
    {"host", "( b9 ) b (e b a5 ) a -b -a", "a unused 5"},
    {"host", "( a5 ) a =a ( b9 ) b -b -a", ""},
    {"host", "( a5 ) a ~a ( b9 ) b -b step -a", ""},
    {"host", "( a5 ) a ~a ( b7 ) b -b step ( b9 ) b -b -a", "a late deallocation 2"},
    /* A launch that touches nothing known, a loss or a pause may have touched anything. */
    {"cuda:0", "a5 b9 k b k -b -a", ""},
    {"cuda:0", "a5 b9 k b loss -b -a", ""},
    {"host", "( loss ( a5 ) a ( b9 ) b -b -a", "a late deallocation 5"},
    {"cuda:0", "a5 b9 k b pause -b -a", ""},
    {"cuda:0", "a5 b9 k b -b pause exit", ""},
    {"cuda:0", "a5 pause resume b9 k b -b -a", "a late deallocation 5"},
    {"cuda:0", "a5 k b9 k b -b k a -a", ""},
    {"cuda:0", "a5 k b9 k b -b -a", "a late deallocation 5"},
    {"cuda:0", "a5 ( b9 k ) b -b -a", "a unused 5"},
    /* Blocks that are live at the end. */
    {"cuda:0", "a5 b9 k b -b exit", "a unused 5"},
    {"cuda:0", "a5 b9 k b -b left", ""},
    {"cuda:0", "a5 b9 k b -b kill", ""},
    {"cuda:0", "a5 b9 k b -b", ""},
    {"cuda:0", "a5 k a b9 k b -b exit", ""},
    /* The host's own accesses are not seen. */
    {"host", "a5 ( b9 ) b -b -a", ""},
    {"host", "device a5 b9 k b -b -a", "no section"},
    {"cuda:0", "device b9 managed a5 k b -b -a", ""},
    {"cuda:0", "a5 b9 -b -a", "no section"},
    /* A pool's own blocks. */
    {"cuda:0", "device a5 b9 k b -b -a", "a unused 5"},
    {"cuda:0", "device a5 pool a1 -a device b9 k b -b -a", ""},
    {"cuda:0", "device b9 torch a5 k b -b -a", ""},
};

START_TEST(rules_hold)
{
    OWNED(made_up_session) *session = begin(CASES[_i].device);
    play(session, CASES[_i].script);
    g_autofree char *found = findings(session);
    ck_assert_msg(!strcmp(found, CASES[_i].findings), "%s: '%s'", CASES[_i].script, found);
}
END_TEST

START_TEST(summary_has_the_first_of_each_pattern)
{
    OWNED(made_up_session) *session = begin("host");
    play(session, "(e a1024 ) (e c512 ) ( d2048 ) ( b4096 ) b -b -a -c -d");
    g_autofree char *summary = made_up_summary(session);
    const char *late = strstr(summary, "Late deallocation: releasing straight after last use "
                                       "would take 2.0 MiB off");
    ck_assert_msg(late && strstr(late, "Unused memory"), "%s", summary);
    const struct table *table = made_up_table(session, "FINDINGS");
    ck_assert_str_eq(table_text(table, 1, "FUNCTION"), "a");
    ck_assert_str_eq(table_text(table, 1, "KIND"), "inefficient");
    ck_assert_str_eq(table_text(table, 2, "KIND"), "peak");
}
END_TEST

enum {
    EVENTS = 12000,
    STACKS = 5,
    SLOTS = 24,
    PATTERNS = 4
};
static const char *const PATTERN_NAMES[] = {"early allocation", "late deallocation",
                                            "temporary idleness", "unused"};

/* The model keeps every event, and mends a stack by taking its blocks off each level in turn. */
struct model {
    int count;
    char kinds[EVENTS];
    uint64_t levels[EVENTS], absent[STACKS][PATTERNS][EVENTS];
    struct {
        uint64_t size;
        int stack, born, used;
    } slots[SLOTS];
};

static int model_add(struct model *model, char kind, int64_t change)
{
    model->kinds[model->count] = kind;
    model->levels[model->count] = (model->count ? model->levels[model->count - 1] : 0) + change;
    return model->count++;
}

static void model_judge(struct model *model, int slot, int now)
{
    int born = model->slots[slot].born, used = model->slots[slot].used;
    int from = used ? used + 1 : born, pattern = -1;
    if (model->kinds[now] == '-')
        pattern = !used ? 3 : memchr(model->kinds + from, '+', now - from) ? 1 : -1;
    else if (!used)
        pattern = memchr(model->kinds + from, '-', now - from) ? 0 : -1;
    else if (now - from > DEFAULT_IDLE_THRESHOLD)
        pattern = 2;
    for (int i = from; pattern >= 0 && i < now; i++)
        model->absent[model->slots[slot].stack][pattern][i] += model->slots[slot].size;
}

static uint64_t model_peak(const struct model *model, const uint64_t *absent)
{
    uint64_t peak = 0;
    for (int i = 0; i < model->count; i++)
        peak = MAX(peak, model->levels[i] - (absent ? absent[i] : 0));
    return peak;
}

static void act_at_random(struct made_up_session *session, struct model *model, GRand *random,
                          const uint32_t *stacks)
{
    /* The later slots are seldom picked, so that their blocks live long and lie idle. */
    int slot = g_rand_int_range(random, 0, g_rand_int_range(random, 0, 100) ? SLOTS / 2 : SLOTS);
    __auto_type block = &model->slots[slot];
    if (!block->size) {
        int stack = g_rand_int_range(random, 0, 2 * STACKS);
        block->size = UINT64_C(64) * g_rand_int_range(random, 1, 20);
        block->stack = stack % STACKS;
        block->used = 0;
        block->born = model_add(model, '+', (int64_t)block->size);
        allocate(session, POOL, stacks[stack], slot + 1, block->size);
    } else if (g_rand_int_range(random, 0, 3)) {
        int now = model_add(model, 'k', 0);
        model_judge(model, slot, now);
        block->used = now;
        launch(session, LAUNCH_KERNEL, 0);
        mem_access(session, POOL, slot + 1);
    } else {
        model_judge(model, slot, model_add(model, '-', -(int64_t)block->size));
        block->size = 0;
        made_up_release(session, POOL, slot + 1);
    }
}

START_TEST(savings_match_a_brute_force_model)
{
    OWNED(made_up_session) *session = begin("cuda:0");
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    g_autofree struct model *model = g_new0(struct model, 1);
    uint32_t stacks[2 * STACKS];
    for (int i = 0; i < 2 * STACKS; i++)
        stacks[i] = made_up_stack(session, (char[]){(char)('a' + i % STACKS), 0}, STACK_WHOLE);
    while (model->count < EVENTS)
        act_at_random(session, model, random, stacks);

    const struct table *table = made_up_table(session, TITLE);
    uint64_t peak = model_peak(model, NULL), previous = peak;
    size_t expected = 0;
    for (int stack = 0; stack < STACKS; stack++)
        for (int pattern = 0; pattern < PATTERNS; pattern++)
            expected += 100 * (peak - model_peak(model, model->absent[stack][pattern])) >= peak;
    ck_assert_uint_gt(expected, 0);
    ck_assert_uint_eq(table_rows(table), expected);
    for (size_t row = 0; row < expected; row++) {
        int stack = *table_text(table, row, "FUNCTION") - 'a', pattern = 0;
        while (strcmp(PATTERN_NAMES[pattern], table_text(table, row, "PATTERN")) != 0)
            pattern++;
        uint64_t saved = table_number(table, row, "SAVED BYTES");
        ck_assert_uint_eq(saved, peak - model_peak(model, model->absent[stack][pattern]));
        ck_assert_uint_le(saved, previous);
        previous = saved;
    }
}
END_TEST

/* Far more levels than the log may hold. With uneven sizes, no two steps can be folded. */
START_TEST(long_loop_is_exact_or_says_that_it_is_not)
{
    OWNED(made_up_session) *session = begin("cuda:0");
    uint32_t spare = made_up_stack(session, "spare", STACK_WHOLE);
    uint32_t work = made_up_stack(session, "work", STACK_WHOLE);
    for (uint64_t step = 0; step < 400000; step++) {
        allocate(session, POOL, spare, 1, 5000000 + _i * step);
        allocate(session, POOL, work, 2, 1000000);
        launch(session, LAUNCH_KERNEL, 0);
        mem_access(session, POOL, 2);
        made_up_release(session, POOL, 2);
        made_up_release(session, POOL, 1);
    }
    const struct table *table = made_up_table(session, TITLE);
    ck_assert_uint_eq(table_rows(table), 1);
    ck_assert_uint_eq(table_number(table, 0, "COUNT"), 400000);
    ck_assert_str_eq(table_text(table, 0, "AT LEAST"), _i ? "yes" : "no");
    ck_assert_uint_le(table_number(table, 0, "SAVED BYTES"), 5000000);
    ck_assert_uint_ge(table_number(table, 0, "SAVED BYTES"), _i ? 64000 : 5000000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, rules_hold, 0, G_N_ELEMENTS(CASES));
    tcase_add_test(tests, summary_has_the_first_of_each_pattern);
    tcase_add_loop_test(tests, savings_match_a_brute_force_model, 0, 30);
    tcase_add_loop_test(tests, long_loop_is_exact_or_says_that_it_is_not, 0, 2);
}
