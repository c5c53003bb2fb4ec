#include "process/python_merge.h"

#include "unwind/walk.h"

enum point_kind {
    NO_POINT,
    POINT_KEPT,      /* the frame is kept, and so are the native ones inside it */
    POINT_BARE,      /* the same, but only if all of those are the interpreter's */
    POINT_EVALUATOR, /* its Python frames take its place */
};

/* The native frames since the last Python frame. */
struct run {
    uint32_t first;
    uint32_t telling; /* the frames to keep; 0, for all, if the interpreter allocates */
};

/* How many of the outermost frames are as in the last stack. */
struct unchanged {
    uint32_t depth, words;
};

/* Replaces `old` from `start` on, innermost last. Returns how many of its first `length` stay. */
static inline uint32_t replace_frames(uint64_t *old, uint32_t length, uint32_t start,
                                      const uint64_t *frames, uint32_t count)
{
    uint32_t same = start;
    for (; count && same < length && old[same] == frames[count - 1]; count--)
        same++;
    for (uint32_t i = same; count; i++)
        old[i] = frames[--count];
    return same;
}

static struct unchanged remember_frames(struct stack_memo *memo, const struct event *event)
{
    const uint64_t *frames = event->words + event->header.value_count;
    uint32_t count = event->header.frame_count;
    while (count && (frames[count - 1] & FRAME_IS_PYTHON))
        count--;
    uint32_t kept = MIN(event_kept_frames(&event->header), memo->depth);
    uint32_t words = event->header.frame_count - count;
    if (kept + count > MAX_FRAMES)
        kept = 0;
    struct unchanged unchanged = {
        replace_frames(memo->ips, memo->depth, kept, frames, count),
        replace_frames(memo->words, memo->word_count, 0, frames + count, words)};
    enum walk_end end = event->header.flags >> EVENT_WALK_SHIFT ?: WALK_WHOLE;
    uint64_t outermost = words ? python_frame_code(memo->words[0]) : PYTHON_NO_CODE;
    if (outermost != PYTHON_NO_CODE && outermost < PYTHON_FIRST_CODE)
        end = outermost;
    if (!memo->view || end != memo->end)
        unchanged.depth = 0;
    memo->depth = kept + count;
    memo->word_count = words;
    memo->end = end;
    return unchanged;
}

static inline void add_frame(struct merged_stack *merged, uint64_t frame, uint32_t depth)
{
    merged->depths[merged->count] = depth;
    merged->frames[merged->count++] = frame;
}

/* Those that one call of the evaluator runs. Returns how many words are left. */
static uint32_t take_group(const uint64_t *words, uint32_t left, struct merged_stack *merged)
{
    for (uint64_t word = 0; left && !(word & PYTHON_ENTRY);) {
        word = words[--left];
        if (python_frame_code(word) >= PYTHON_FIRST_CODE)
            add_frame(merged, word & ~PYTHON_ENTRY, 0);
    }
    return left;
}

static bool is_evaluator(const struct code_range *python, uint64_t ip)
{
    return cpython_evaluates_at(python->module->python, walk_rule_address(ip) - python->bias);
}

/* How the interpreter makes a call says nothing, and changes as the code warms up. */
static bool is_plumbing(const struct code_range *python, uint64_t ip)
{
    uint64_t address = walk_rule_address(ip);
    return python->module->python->is_alone && address >= python->start && address < python->end;
}

static inline void end_run(struct run run, bool keeps_all, uint32_t left, struct stack_memo *memo,
                           struct merged_stack *merged)
{
    struct merge_point point = {keeps_all || run.telling ? POINT_KEPT : POINT_BARE, left};
    if (!keeps_all && run.telling)
        merged->count = run.telling;
    for (uint32_t i = run.first; i < merged->count; i++)
        memo->points[merged->depths[i]] = point;
}

void python_merge(const struct code_range *python, struct stack_memo *memo,
                  const struct event *event, struct merged_stack *merged)
{
    struct unchanged unchanged = remember_frames(memo, event);
    merged->end = memo->end;
    merged->count = merged->kept_depth = 0;
    struct run run = {0};
    uint32_t left = memo->word_count;
    for (uint32_t depth = memo->depth; depth; depth--) {
        struct merge_point *point = &memo->points[depth];
        if (depth <= unchanged.depth && left <= unchanged.words && point->words_left == left &&
            point->kind && !(point->kind == POINT_BARE && run.telling)) {
            end_run(run, point->kind == POINT_KEPT, left, memo, merged);
            merged->kept_depth = depth;
            return;
        }
        uint64_t ip = memo->ips[depth - 1];
        point->kind = NO_POINT;
        if (!left || !is_evaluator(python, ip)) {
            add_frame(merged, ip, depth);
            run.telling = is_plumbing(python, ip) ? run.telling : merged->count;
            continue;
        }
        end_run(run, false, left, memo, merged);
        uint32_t first = merged->count, before = left;
        left = take_group(memo->words, left, merged);
        run = (struct run){merged->count, merged->count};
        if (merged->count > first) {
            *point = (struct merge_point){POINT_EVALUATOR, before};
            merged->depths[first] = depth;
        }
    }
    /* With words left, the native walk has ended early, or was not wanted. */
    end_run(run, !left, left, memo, merged);
    while (left)
        left = take_group(memo->words, left, merged);
}
