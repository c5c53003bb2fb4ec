#include "target/recorder/halt.h"

#include "common/hash.h"
#include "target/recorder/system.h"

/* Of the stack just taken; 0 if the thread has not kept it. */
static uint64_t hash_stack(const struct recorder_thread *thread, uint32_t row,
                           uint32_t python_words)
{
    uint64_t hash = hash_more(row, thread->known_unloads);
    for (uint32_t i = 0; i < thread->known_count; i++)
        hash = hash_more(hash, thread->known[i].registers.ip);
    for (uint32_t i = 0; i < python_words; i++)
        hash = hash_more(hash, thread->python.frames[i]);
    return thread->known_count ? hash : 0;
}

static bool wants_release(const struct halt_conditions *conditions, uint64_t address)
{
    bool is_named = false;
    for (int i = 0; i < HALT_RELEASES; i++)
        is_named |= conditions->releases[i] == address;
    return address && (is_named || conditions->any_release);
}

static bool wants_allocation(struct recorder_process *process, uint64_t size, uint64_t stack)
{
    struct halt_state *state = &process->halts;
    bool may_pass_limit =
        __atomic_add_fetch(&state->allocated, size, __ATOMIC_SEQ_CST) > LOAD(state->allowance);
    return may_pass_limit || size >= state->conditions.min_size ||
           (size >= state->conditions.min_size_by_stack &&
            (!stack || state->passed_stacks[stack % PASSED_STACKS] != stack));
}

static bool is_wanted(struct recorder_thread *thread, const struct event *event,
                      uint32_t python_words)
{
    const struct halt_conditions *conditions = &thread->process->halts.conditions;
    const struct probe_row *row = &thread->process->rows[event->header.row % MAX_PROBE_ROWS];
    uint8_t flags = event->header.flags;
    if (row->layer != LAYER_HEAP || !row_has_layer(row))
        return row_has_layer(row) && conditions->beyond_heap;

    /* A function that may throw sends its stack at its entry alone. */
    if ((flags & EVENT_WANTED) && flags >> EVENT_WALK_SHIFT)
        thread->entry_stack = hash_stack(thread, event->header.row, python_words);
    bool releases = wants_release(conditions, event->words[VALUE_OLD_ADDRESS]);
    if (!(flags & EVENT_RETURN))
        return releases && row->status == STATUS_UNSEEN;
    uint64_t stack = thread->entry_stack;
    thread->entry_stack = 0;
    if (flags & EVENT_FAILED)
        return conditions->any_failure;
    if (!(flags & EVENT_WANTED))
        return releases;
    thread->halt_stack = stack;
    thread->halt_block = event->words[VALUE_ADDRESS];
    return wants_allocation(thread->process, event->words[VALUE_SIZE], stack) || releases;
}

void halt_if_wanted(struct recorder_thread *thread, const struct event *event,
                    uint32_t python_words)
{
    thread->halt_stack = 0;
    if (!is_wanted(thread, event, python_words))
        return;
    /* No timeout, as the user may stay at the prompt. */
    __atomic_store_n(&thread->is_halted, true, __ATOMIC_SEQ_CST);
    while (collector_is_alive(thread->process) &&
           !system_await(thread->process, &thread->is_halted, true))
        continue;
}
