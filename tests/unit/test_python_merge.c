/* Reusing a part of the last merged stack must give what merging all of it gives. */
#include <string.h>

#include "process/python_merge.h"
#include "tests/unit/suite.h"

#define EVALUATOR 0x1100
#define PLUMBING 0x1800
#define EXTENSION 0x5000

struct chain {
    enum walk_end end;
    uint32_t count;
    uint64_t frames[64]; /* outermost first */
};

/* Replaces its inner frames. Returns how many stay. */
static uint32_t vary(GRand *random, struct chain *chain, const uint64_t *choices, int count)
{
    uint32_t dropped = g_rand_int_range(random, 0, 4),
             kept = chain->count - MIN(chain->count, dropped);
    kept = g_rand_int_range(random, 0, 20) ? MIN(kept, 16) : 0;
    chain->count = kept + g_rand_int_range(random, 0, 5);
    for (uint32_t i = kept; i < chain->count; i++)
        chain->frames[i] = choices[g_rand_int_range(random, 0, count)];
    return kept;
}

static void make_event(struct event *event, const struct chain *native, uint32_t kept,
                       const struct chain *python)
{
    event->header =
        (struct event_header){.kept_frames = kept, .flags = native->end << EVENT_WALK_SHIFT};
    for (uint32_t i = native->count; i-- > kept;)
        event->words[event->header.frame_count++] = native->frames[i];
    for (uint32_t i = python->count; i-- > 0;)
        event->words[event->header.frame_count++] = python->frames[i];
}

/* As the stack table does, with a chain of frames for each id. */
static struct chain resolve(const struct merged_stack *merged, struct chain *by_depth)
{
    struct chain chain =
        merged->kept_depth ? by_depth[merged->kept_depth] : (struct chain){.end = merged->end};
    for (uint32_t i = merged->count; i-- > 0;) {
        chain.frames[chain.count++] = merged->frames[i];
        by_depth[merged->depths[i]] = chain;
    }
    return chain;
}

START_TEST(reuse_changes_nothing)
{
    static const uint64_t NATIVE[] = {EVALUATOR, PLUMBING, PLUMBING + 8, EXTENSION};
    const uint64_t code = FRAME_IS_PYTHON | (uint64_t)PYTHON_FIRST_CODE << PYTHON_INSTRUCTION_BITS;
    const uint64_t words[] = {code, code | PYTHON_ENTRY, (code + 1) | PYTHON_ENTRY,
                              FRAME_IS_PYTHON | PYTHON_ENTRY,
                              FRAME_IS_PYTHON | WALK_BROKEN << PYTHON_INSTRUCTION_BITS};
    struct cpython cpython = {.is_alone = true, .evaluator = {{0x1000, 0x1200}}};
    struct code_range range = {0x1000, 0x2000, .module = &(struct module){.python = &cpython}};
    static struct stack_memo memo, blank;
    static struct chain by_depth[MAX_FRAMES + 1], unused[MAX_FRAMES + 1];
    static struct merged_stack merged;
    static struct event event;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct chain native = {.end = WALK_WHOLE}, python = {0};
    unsigned reused = 0, wrong = 0;
    for (int round = 0; round < 50000; round++) {
        uint32_t kept = vary(random, &native, NATIVE, G_N_ELEMENTS(NATIVE));
        native.end = kept || round % 2 ? native.end : (enum walk_end)g_rand_int_range(random, 1, 4);
        if (g_rand_boolean(random))
            vary(random, &python, words, G_N_ELEMENTS(words));
        make_event(&event, &native, round % 3 ? kept : 0, &python);
        python_merge(&range, &memo, &event, &merged);
        memo.view = 1;
        reused += merged.kept_depth != 0;
        struct chain got = resolve(&merged, by_depth);

        make_event(&event, &native, 0, &python);
        python_merge(&range, &blank, &event, &merged);
        struct chain whole = resolve(&merged, unused);
        wrong += got.end != whole.end || got.count != whole.count ||
                 memcmp(got.frames, whole.frames, got.count * sizeof *got.frames) != 0;
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_gt(reused, 10000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reuse_changes_nothing);
}
