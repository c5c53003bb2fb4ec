/* python_walk.h, hosted in the kernel: a part of uprobe.bpf.c. */
#pragma once

/* Apart from the thread's other state, as some kernels give a task at most 8 KiB at a time. */
typedef struct {
    struct python_walk python;
} python_thread;

TASK_STORAGE(python_threads, python_thread);

#define python_context program_context
#define PYTHON_STEP __noinline

#include "unwind/python_walk.h"

CAPTURE_INLINE bool python_read(UNUSED python_thread *thread, void *to, uint64_t address,
                                uint32_t size)
{
    return !bpf_probe_read_user(to, size, (void *)address);
}

CAPTURE_INLINE uint64_t python_shared_word(python_thread *thread, uint64_t address)
{
    return python_word(thread, address);
}

CAPTURE_INLINE uint64_t python_self(void)
{
    struct task_struct *task = current_task();
    return BPF_CORE_READ(task, TASK_THREAD_POINTER);
}

static __always_inline struct bpf_sample *own_sample(void)
{
    struct thread_state *state = bpf_task_storage_get(&threads, current_task(), NULL, 0);
    return state ? &state->sample : NULL;
}

CAPTURE_INLINE struct event *python_begin_event(UNUSED python_thread *thread)
{
    struct bpf_sample *sample = own_sample();
    return sample ? &sample->event : NULL;
}

CAPTURE_INLINE bool python_end_event(python_context *context, UNUSED python_thread *thread,
                                     UNUSED const struct event *event)
{
    struct bpf_sample *sample = own_sample();
    return sample && send_sample(context, sample);
}

/* Before the event is put together, as descriptions of code use its room. */
__noinline int take_python_frames(python_context *context, struct thread_state *state,
                                  uint64_t time)
{
    if (!state || !state->python.interpreters)
        return 0;
    python_thread *thread =
        bpf_task_storage_get(&python_threads, current_task(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread) {
        __sync_fetch_and_add(&shared.lost_events, 1);
        return 0;
    }
    thread->python.runtime = state->python;
    thread->python.time = time - 1;
    thread->python.salt = state->sample.image; /* this storage outlasts an exec */
    return python_take_stack(context, thread, shared.settings.python_depth);
}

__noinline int append_python_frame(const struct python_walk *walk, struct event *event,
                                   uint64_t index)
{
    if (!walk || !event)
        return false;
    uint64_t place = (uint64_t)event->header.value_count + event->header.frame_count;
    if (index >= walk->count)
        return false;
    PIN(index);
    PIN(place);
    if (index >= MAX_PYTHON_WORDS || place >= VALUE_COUNT + MAX_FRAMES)
        return false;
    event->words[place] = walk->frames[index];
    event->header.frame_count++;
    return true;
}

/* Gives the thread's event the native frames from its walk on, and the Python frames just taken. */
__noinline int add_frames(struct thread_state *state)
{
    if (!state)
        return 0;
    struct event *event = &state->sample.event;
    const python_thread *thread =
        state->python.interpreters ? bpf_task_storage_get(&python_threads, current_task(), NULL, 0)
                                   : NULL;
    uint32_t depth =
        python_leaves_depth(thread ? thread->python.count : 0, shared.settings.stack_depth);
    if (depth)
        take_stack(&state->walk, event, depth);
    for (uint64_t i = 0; thread && i < MAX_PYTHON_WORDS; i++)
        if (!append_python_frame(&thread->python, event, i))
            break;
    return 0;
}
