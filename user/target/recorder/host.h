/* capture.h, hosted in the traced process. */
#pragma once

#include "capture/capture.h"
#include "target/recorder/halt.h"
#include "target/recorder/python.h"
#include "target/recorder/stack.h"
#include "target/recorder/stack_cache.h"
#include "target/recorder/system.h"
#include "target/recorder/watch.h"

struct host {
    struct recorder_thread *thread;
    const uint64_t *arguments;
    const uint64_t *frame; /* holds the caller's bp */
    uint64_t sp;           /* the caller's */
};

CAPTURE_INLINE const struct capture_settings *host_settings(struct host *host)
{
    return &host->thread->settings;
}

CAPTURE_INLINE struct capture_thread *host_thread(struct host *host)
{
    return &host->thread->capture;
}

CAPTURE_INLINE const struct probe_row *host_row(struct host *host, uint32_t index)
{
    return &host->thread->process->rows[index % MAX_PROBE_ROWS];
}

CAPTURE_INLINE uint64_t host_about_now(struct host *host)
{
    struct recorder_process *process = host->thread->process;
    if (UNLIKELY(process->uses_shared_clock))
        return __atomic_add_fetch(&process->clock, CLOCK_STEP, __ATOMIC_SEQ_CST);
    return cpu_ticks();
}

CAPTURE_INLINE uint64_t host_now(struct host *host)
{
    /* Or the counter could be read before the load that got the block from another thread. */
    const struct recorder_process *process = host->thread->process;
    if (process->is_threaded && LIKELY(!process->uses_shared_clock))
        return cpu_ordered_ticks();
    return host_about_now(host);
}

/*
 * Takes time that the recorder has spent out of the durations of the thread's open calls. A call
 * with no layer keeps all, to tell what events lay inside it.
 */
CAPTURE_INLINE void omit_ticks(struct recorder_thread *thread, uint64_t ticks)
{
    for (uint32_t i = 0; i < thread->capture.open_count; i++)
        if (thread->capture.open[i].layer != LAYER_NONE)
            thread->capture.open[i].entry_time += ticks;
}

CAPTURE_INLINE uint32_t host_random(struct host *host)
{
    host->thread->random = host->thread->random * UINT64_C(6364136223846793005) + 1;
    return host->thread->random >> 32;
}

CAPTURE_INLINE uint64_t host_argument(struct host *host, uint32_t number)
{
    bool is_result_address = RESULT_ADDRESS_REGISTERS && number == SOURCE_RESULT_ADDRESS;
    return number <= REGISTER_ARGUMENTS || is_result_address
               ? host->arguments[is_result_address ? ENTRY_REGISTERS - 1 : number - 1]
               : ((const uint64_t *)host->sp)[number - 1 - REGISTER_ARGUMENTS];
}

CAPTURE_INLINE uint64_t host_read(struct host *host, uint64_t address, uint32_t width)
{
    /* A user's probe may name the wrong argument. In a sandbox that cannot be checked. */
    const struct recorder_thread *thread = host->thread;
    if ((address < thread->readable_start || address + width > thread->readable_end) &&
        !thread->process->is_sandboxed &&
        !system_can_read(thread->process, width == 8 ? address : address & ~UINT64_C(7)))
        return 0;
    return width == 4 ? *(const uint32_t *)address : *(const uint64_t *)address;
}

CAPTURE_INLINE uint32_t *host_filter_cell(struct host *host, uint64_t address)
{
    return &host->thread->process->filter[filter_cell(address)];
}

CAPTURE_INLINE uint64_t *host_released_slot(struct host *host, uint64_t address)
{
    return &host->thread->process->released[released_slot(address)];
}

CAPTURE_INLINE bool host_is_threaded(struct host *host)
{
    return host->thread->process->is_threaded;
}

CAPTURE_INLINE uint64_t host_shared_object(struct host *host, int fd)
{
    return system_shared_object(host->thread->process, fd);
}

CAPTURE_INLINE void host_read_segment(struct host *host, uint64_t *values)
{
    system_read_segment(host->thread->process, values);
}

CAPTURE_INLINE uint64_t host_device_number(struct host *host, int fd)
{
    return system_device_number(host->thread->process, fd);
}

CAPTURE_INLINE bool host_is_vfork_child(struct host *host)
{
    return system_is_vfork_child(host->thread->process);
}

CAPTURE_INLINE bool host_stacks_releases(struct host *host)
{
    return UNLIKELY(host->thread->settings.stacks_releases);
}

CAPTURE_INLINE uint64_t *host_budget_paid_at(struct host *host)
{
    return &host->thread->process->budget_paid_at;
}

CAPTURE_INLINE uint64_t host_budget_time(struct host *host)
{
    return host_about_now(host);
}

/* A thread waits for room in its ring. */
CAPTURE_INLINE bool host_is_congested(__attribute__((unused)) struct host *host)
{
    return false;
}

CAPTURE_INLINE void host_set_certain_size(struct host *host, uint64_t size)
{
    uint64_t threshold = host->thread->settings.threshold;
    host->thread->idle_limit = size < threshold ? size : threshold;
    if (host->thread->idle_limit > MIN_CODE_BYTES && !host->thread->process->may_miss_code)
        host->thread->process->may_miss_code = true;
}

CAPTURE_INLINE uint32_t host_copy(struct host *host, void *to, uint64_t address, uint32_t size)
{
    return system_copy(host->thread, to, address, size);
}

CAPTURE_INLINE uint32_t host_copy_text(struct host *host, void *to, uint64_t address)
{
    return system_copy_text(host->thread, to, address, MAX_COPY_BYTES);
}

CAPTURE_INLINE bool host_is_running(struct host *host, const struct open_call *call)
{
    struct recorder_thread *thread = host->thread;
    uint64_t return_address = call->caller.ip;
    if (host->sp > thread->wrapper_sp[call - thread->capture.open])
        return false;
    return (system_read_stack(thread, call->caller.sp - HOOK_RETURN_SLOT, &return_address) ||
            thread->process->is_sandboxed) &&
           code_address(return_address) == call->caller.ip;
}

CAPTURE_INLINE void host_caller(struct host *host, struct frame_registers *caller)
{
    uint64_t ip = *(const uint64_t *)(host->sp - HOOK_RETURN_SLOT);
    *caller = (struct frame_registers){.ip = ip, .sp = host->sp, .bp = *host->frame};
}

static inline void count_loss(struct recorder_process *process)
{
    __atomic_fetch_add(&process->lost_events, 1, __ATOMIC_RELAXED);
}

static inline bool ring_has_room(const struct recorder_thread *thread)
{
    return thread->head <= thread->room_end;
}

/* Our share of a peak of RSS is known only if it changes little between two readings. */
static inline void announce_growth(struct recorder_thread *thread)
{
    bool asks_again =
        thread->head < thread->ring_size && system_ask(thread->process, ASK_SAMPLE, 0);
    thread->next_ask = asks_again ? thread->head + RING_GROWTH_STEP : UINT64_MAX;
}

/* After one wait has timed out, events are dropped at once until the collector has taken some. */
static __attribute__((noinline)) bool wait_for_room(struct recorder_thread *thread)
{
    if (thread->head > thread->next_ask)
        announce_growth(thread);
    for (;;) {
        __atomic_store_n(&thread->is_waiting, true, __ATOMIC_SEQ_CST);
        uint64_t end = __atomic_load_n(&thread->tail, __ATOMIC_SEQ_CST) + thread->ring_size -
                       sizeof(struct event);
        thread->room_end = end < thread->next_ask ? end : thread->next_ask;
        if (ring_has_room(thread)) {
            thread->is_waiting = thread->is_dropping = false;
            return true;
        }
        if (thread->is_dropping || !system_await(thread->process, &thread->is_waiting, true)) {
            thread->is_dropping = true;
            if (collector_is_alive(thread->process))
                count_loss(thread->process);
            return false;
        }
    }
}

CAPTURE_INLINE struct event *host_begin_event(struct host *host)
{
    struct recorder_thread *thread = host->thread;
    if (UNLIKELY(!ring_has_room(thread)) && !wait_for_room(thread))
        return 0;
    return (struct event *)(thread->ring + (thread->head & (thread->ring_size - 1)));
}

static inline void commit_words(struct recorder_thread *thread, uint64_t words)
{
    STORE(thread->head,
          ring_advance(thread->head, sizeof(struct event_header) + words * 8, thread->ring_size));
}

CAPTURE_INLINE void host_end_event(struct host *host, const struct event *event)
{
    commit_words(host->thread, (uint64_t)event->header.value_count + event->header.frame_count);
}

/* All but plain heap events have readers that need the frames themselves. */
CAPTURE_INLINE bool may_use_stack_cache(const struct recorder_thread *thread,
                                        const struct event_header *header)
{
    const struct recorder_process *process = thread->process;
    return thread->capture.open_layers == 1U << LAYER_HEAP && thread->capture.open_count == 1 &&
           header->row == thread->capture.open[0].row &&
           !(process->has_watches | process->may_halt) && !process->trap.on_event;
}

CAPTURE_INLINE void put_stack(struct recorder_thread *thread, const struct frame_registers *caller,
                              uint32_t python_words, struct event *event)
{
    struct event_header *header = &event->header;
    uint64_t key =
        may_use_stack_cache(thread, header) ? stack_cache_key(thread, caller, python_words) : 0;
    uint32_t slot = key ? stack_cache_find(thread, key, caller) : NO_STACK_SLOT;
    if (slot != NO_STACK_SLOT) {
        header->flags |= WALK_WHOLE << EVENT_WALK_SHIFT;
        header->kept_frames = KEPT_HAS_SLOT | slot << KEPT_SLOT_SHIFT;
        return;
    }
    uint64_t *frames = event->words + header->value_count;
    if (thread->settings.stack_depth) {
        stack_take(thread, caller, python_leaves_depth(python_words, thread->settings.stack_depth),
                   header, frames);
        if (key && (slot = stack_cache_offer(thread, key)) != NO_STACK_SLOT)
            header->kept_frames |= KEPT_HAS_SLOT | slot << KEPT_SLOT_SHIFT;
    }
    /* The compiler's string instruction takes longer to start than these few words take. */
    for (uint32_t i = 0; i < python_words; i++)
        ((volatile uint64_t *)frames)[header->frame_count + i] = thread->python.frames[i];
    header->frame_count += python_words;
}

CAPTURE_INLINE void host_send(struct host *host, const struct event_header *header,
                              const uint64_t *values, const struct frame_registers *caller)
{
    struct recorder_thread *thread = host->thread;
    uint32_t python_words = caller && UNLIKELY(thread->process->python.interpreters)
                                ? python_stack_take(thread, header->time)
                                : 0;
    struct event *event = host_begin_event(host);
    if (UNLIKELY(!event))
        return;
    event->header = *header;
    for (unsigned i = 0; i < header->value_count; i++)
        event->words[i] = values[i];
    if (caller)
        put_stack(thread, caller, python_words, event);
    commit_words(thread, (uint64_t)header->value_count + (caller ? event->header.frame_count : 0));
    if (UNLIKELY(thread->process->has_watches))
        watch_after_event(thread, event, python_words);
    if (UNLIKELY(thread->process->may_halt))
        halt_if_wanted(thread, event, python_words);
    if (UNLIKELY(thread->process->trap.on_event))
        thread->process->trap.on_event(thread, event);
    /* Such as the stack of an mmap inside malloc, or a wait for room in the ring. */
    if (UNLIKELY(thread->capture.open_count && values != thread->capture.open[0].values))
        omit_ticks(thread, host_about_now(host) - header->time);
}
