#include "process/python_merge.h"

#include "abi/python_state.h"
#include "unwind/walk.h"

struct words {
    const uint64_t *next, *end;
};

/* Returns the event's Python frames. */
static struct words remember_native_frames(struct stack_memo *memo, const struct event *event)
{
    const uint64_t *frames = event->words + event->header.value_count;
    uint32_t count = event->header.frame_count;
    while (count && (frames[count - 1] & FRAME_IS_PYTHON))
        count--;
    memo->depth = MIN(event->header.kept_frames, memo->depth);
    if (memo->depth + count > MAX_FRAMES)
        memo->depth = 0;
    for (uint32_t i = count; i-- > 0;)
        memo->ips[memo->depth++] = frames[i];
    return (struct words){frames + count, frames + event->header.frame_count};
}

/* Those that one call of the evaluator runs. */
static void take_group(struct words *words, struct merged_stack *merged)
{
    for (uint64_t word = 0; words->next < words->end && !(word & PYTHON_ENTRY);) {
        word = *words->next++;
        uint64_t code = python_frame_code(word);
        if (code >= PYTHON_FIRST_CODE)
            merged->frames[merged->count++] = word & ~PYTHON_ENTRY;
        else if (code != PYTHON_NO_CODE)
            merged->end = code;
    }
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

void python_merge(const struct code_range *python, struct stack_memo *memo,
                  const struct event *event, struct merged_stack *merged)
{
    struct words words = remember_native_frames(memo, event);
    merged->end = event->header.flags >> EVENT_WALK_SHIFT ?: WALK_WHOLE;
    merged->count = 0;
    /* The frames to keep at the next Python frame; 0, for all, if the interpreter allocates. */
    uint32_t telling = 0;
    for (uint32_t i = memo->depth; i-- > 0;) {
        uint64_t ip = memo->ips[i];
        if (words.next < words.end && is_evaluator(python, ip)) {
            merged->count = telling ?: merged->count;
            take_group(&words, merged);
            telling = merged->count;
        } else {
            merged->frames[merged->count++] = ip;
            telling = is_plumbing(python, ip) ? telling : merged->count;
        }
    }
    /* The native walk has ended early, or was not wanted. */
    if (words.next < words.end && telling)
        merged->count = telling;
    while (words.next < words.end)
        take_group(&words, merged);
}
