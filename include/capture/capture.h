/*
 * Turns the entries and returns of probed calls into events, alike in every engine. Freestanding.
 *
 * A release is stamped before the real call and an allocation after it, so reuse of an address by
 * another thread sorts right. A call that releases but may fail is sent at both ends.
 *
 * The including file defines `struct host` and the host_ functions declared below.
 */
#pragma once

#include <linux/mman.h>

#include "abi/capture_state.h"

/* A signal puts more than this on the stack. */
#define MIN_SIGNAL_FRAME 1024
/* The layer of a call that has interrupted one of its own layer, which stays open after it. */
#define LAYER_INTERRUPTING (LAYER_NONE + 1)

struct host;

CAPTURE_INLINE const struct capture_settings *host_settings(struct host *host);
CAPTURE_INLINE struct capture_thread *host_thread(struct host *host);
CAPTURE_INLINE const struct probe_row *host_row(struct host *host, uint32_t index);
CAPTURE_INLINE uint64_t host_now(struct host *host);
/* The same clock, for a reading that orders nothing and so may be taken a moment early. */
CAPTURE_INLINE uint64_t host_about_now(struct host *host);
CAPTURE_INLINE uint32_t host_random(struct host *host);
CAPTURE_INLINE uint64_t host_argument(struct host *host, uint32_t number);
/* 4 or 8 bytes of the program's memory, or 0. */
CAPTURE_INLINE uint64_t host_read(struct host *host, uint64_t address, uint32_t width);
CAPTURE_INLINE uint32_t *host_filter_cell(struct host *host, uint64_t address);
/* Where the engine notes that this address is no longer recorded, or NULL; see released_slot(). */
CAPTURE_INLINE uint64_t *host_released_slot(struct host *host, uint64_t address);
CAPTURE_INLINE bool host_is_threaded(struct host *host);
/* The time at which the process's samples will have been paid for, and that clock. */
CAPTURE_INLINE uint64_t *host_budget_paid_at(struct host *host);
CAPTURE_INLINE uint64_t host_budget_time(struct host *host);
/* Whether events are about to be lost for lack of room. */
CAPTURE_INLINE bool host_is_congested(struct host *host);
/* From now on the thread takes every block of this size or more. */
CAPTURE_INLINE void host_set_certain_size(struct host *host, uint64_t size);
CAPTURE_INLINE bool host_stacks_releases(struct host *host);
CAPTURE_INLINE uint64_t host_shared_object(struct host *host, int fd);
/* Sets VALUE_SIZE and VALUE_OBJECT for the id in VALUE_SEGMENT. They stay 0 if it is unknown. */
CAPTURE_INLINE void host_read_segment(struct host *host, uint64_t *values);
/* At an entry: whether an earlier call is still running beneath this one. */
CAPTURE_INLINE bool host_is_running(struct host *host, const struct open_call *call);
/* At an entry: the registers that the caller will have when this call returns. */
CAPTURE_INLINE void host_caller(struct host *host, struct frame_registers *caller);
/* Adds the stack from `caller`, unless that is NULL. */
CAPTURE_INLINE void host_send(struct host *host, const struct event_header *header,
                              const uint64_t *values, const struct frame_registers *caller);

CAPTURE_INLINE uint64_t host_device_number(struct host *host, int fd);
/* It need be right only once a device number has been asked for. */
CAPTURE_INLINE bool host_is_vfork_child(struct host *host);
/*
 * Each copies memory that may not be there, and returns how many bytes it got. The first fills up
 * with zeros; the second ends after a NUL or MAX_COPY_BYTES.
 */
CAPTURE_INLINE uint32_t host_copy(struct host *host, void *to, uint64_t address, uint32_t size);
CAPTURE_INLINE uint32_t host_copy_text(struct host *host, void *to, uint64_t address);
/* The room in which to put an event together, or NULL; and the sending of it. */
CAPTURE_INLINE struct event *host_begin_event(struct host *host);
CAPTURE_INLINE void host_end_event(struct host *host, const struct event *event);

#include "capture/details.h"
#include "capture/sampling.h"
#include "capture/sizes.h"

CAPTURE_INLINE bool is_filtered(struct host *host, const struct probe_row *row)
{
    return row->layer == LAYER_HEAP && host_settings(host)->threshold;
}

CAPTURE_INLINE bool may_be_recorded(struct host *host, const struct probe_row *row,
                                    uint64_t address)
{
    if (!address || !is_filtered(host, row))
        return address;
    const volatile uint32_t *cell = host_filter_cell(host, address);
    const volatile uint64_t *released = host_released_slot(host, address);
    return cell && filter_may_hold(*cell, address) && !(released && *released == address);
}

/* Only while no other thread can have been given the address. */
CAPTURE_INLINE void note_release(struct host *host, const struct probe_row *row, uint64_t address)
{
    volatile uint64_t *released = is_filtered(host, row) ? host_released_slot(host, address) : 0;
    if (released)
        *released = address;
}

CAPTURE_INLINE void put_in_filter(struct host *host, uint64_t address)
{
    uint32_t *cell = host_filter_cell(host, address);
    volatile uint64_t *released = host_released_slot(host, address);
    if (cell)
        __sync_fetch_and_add(cell, filter_unit(address));
    if (released && *released == address)
        *released = 0;
}

CAPTURE_INLINE uint8_t judge_size(struct host *host, const struct probe_row *row, uint64_t *values)
{
    uint64_t size = values[VALUE_SIZE];
    if (row->layer != LAYER_HEAP || size >= host_settings(host)->threshold)
        return EVENT_WANTED;
    return take_sample(host, size, &values[VALUE_WEIGHT]) ? EVENT_WANTED | EVENT_SAMPLED : 0;
}

CAPTURE_INLINE uint64_t saturating_product(uint64_t size, uint64_t count)
{
    /* By halves: BPF has no 128-bit product. */
    uint64_t small = size < count ? size : count, large = size < count ? count : size;
    uint64_t high = (large >> 32) * small + ((large & UINT32_MAX) * small >> 32);
    return (small >> 32) || (high >> 32) ? UINT64_MAX : size * count;
}

CAPTURE_INLINE uint64_t operand_at_return(struct host *host, struct operand operand,
                                          uint64_t at_entry, uint64_t result)
{
    uint64_t value = operand.source == SOURCE_RETURN ? result : at_entry;
    return operand.width && value ? host_read(host, value + operand.offset, operand.width) : value;
}

CAPTURE_INLINE void send_call(struct host *host, const struct probe_row *row,
                              const struct open_call *call, uint64_t time, bool with_stack)
{
    uint8_t few = call->flags & EVENT_SAMPLED ? SAMPLE_VALUES : BLOCK_VALUES;
    struct event_header header = {
        .time = time,
        .row = call->row,
        .value_count = row_has_few_values(row) ? few : VALUE_COUNT,
        .flags = call->flags,
    };
    host_send(host, &header, call->values, with_stack ? &call->caller : 0);
}

CAPTURE_INLINE struct open_call *call_at(struct capture_thread *thread, uint64_t index)
{
    PIN(index);
    if (index >= MAX_OPEN_CALLS)
        return 0;
    PIN(index);
    return &thread->open[index];
}

CAPTURE_INLINE struct open_call *innermost_call(struct capture_thread *thread)
{
    return call_at(thread, (uint64_t)thread->open_count - 1);
}

CAPTURE_INLINE void close_call(struct capture_thread *thread, const struct open_call *call)
{
    thread->open_count--;
    thread->open_layers &= ~(1U << call->layer);
}

/*
 * Ends the innermost call, whose return was not seen. It has failed if it threw, as `new` does.
 * Otherwise its result has been missed, unless it is known to have none.
 */
CAPTURE_INLINE void capture_abandon(struct host *host, struct open_call *call, bool has_no_result)
{
    const struct probe_row *row = host_row(host, call->row);
    bool failed = call->has_thrown && (row->flags & PROBE_THROWS);
    /* A thread can be cancelled inside a runtime or a driver, and nothing shows that. */
    bool missed = !has_no_result && !call->has_thrown && row->action != ACTION_DESCRIBE;
    if (!failed)
        call->flags = (call->flags & ~EVENT_ENDING) | (missed ? ENDING_MISSED : ENDING_ABANDONED);
    call->flags |= EVENT_RETURN | EVENT_FAILED;
    if (failed || missed || (call->flags & EVENT_ANNOUNCED))
        send_call(host, row, call, host_now(host), false);
    close_call(host_thread(host), call);
}

/* Ends the innermost call if it is no longer running, which none is `at_longjmp`. */
CAPTURE_INLINE bool capture_drop_abandoned(struct host *host, bool at_longjmp)
{
    struct open_call *call = innermost_call(host_thread(host));
    if (!call || (!at_longjmp && host_is_running(host, call)))
        return false;
    capture_abandon(host, call, at_longjmp);
    return true;
}

/* For a release that cannot fail. Nested ones pass too: the collector counts a block once. */
CAPTURE_INLINE void capture_release(struct host *host, const struct probe_row *row, uint32_t index,
                                    uint64_t address)
{
    if (!may_be_recorded(host, row, address))
        return;
    struct event_header header = {.time = host_now(host), .row = index, .value_count = 1};
    struct frame_registers *caller = 0;
    if (host_stacks_releases(host)) {
        caller = &host_thread(host)->passing.caller;
        host_caller(host, caller);
    }
    host_send(host, &header, &address, caller);
    note_release(host, row, address);
}

CAPTURE_INLINE void read_entry_operands(struct host *host, const struct probe_row *row,
                                        uint64_t *values)
{
    if (row->action == ACTION_DESCRIBE || (row->flags & PROBE_EXTENDED))
        details_read_at_entry(host, row, values);
    else
        for (int i = 0; i < BLOCK_VALUES; i++)
            values[i] = operand_at_entry(host, row->operands[i]);
    if (row->action == ACTION_DESCRIBE)
        return;
    if (row->operands[OPERAND_COUNT].source)
        values[VALUE_SIZE] = saturating_product(values[VALUE_SIZE], values[OPERAND_COUNT]);
    if (row_is_block(row))
        return;
    for (int i = BLOCK_VALUES; i < VALUE_COUNT; i++)
        values[i] = operand_at_entry(host, row->operands[i]);
    /* Now, because the descriptor is often closed before the collector could look. */
    bool has_file = row->action == ACTION_MAP && !(values[VALUE_FLAGS] & MAP_ANONYMOUS);
    values[VALUE_OBJECT] = has_file ? host_shared_object(host, (int)values[VALUE_OBJECT]) : 0;
    if (row->action == ACTION_ATTACH)
        host_read_segment(host, values);
}

/* For an ACTION_DESCRIBE row whose return is not probed. Nested ones pass too. */
CAPTURE_INLINE void capture_describe(struct host *host, const struct probe_row *row, uint32_t index)
{
    struct capture_thread *thread = host_thread(host);
    struct open_call *call = &thread->passing;
    if (row->flags & PROBE_RAISES) {
        if (!thread->open_count)
            return;
        for (int i = 0; i < MAX_OPEN_CALLS; i++)
            thread->open[i].has_thrown = true;
    }
    host_caller(host, &call->caller);
    details_read_at_entry(host, row, call->values);
    details_finish(host, row, index, call->values, 0);
    call->row = index;
    call->flags = EVENT_WANTED;
    send_call(host, row, call, host_now(host),
              !(row->flags & PROBE_STACKLESS) || host_stacks_releases(host));
}

/*
 * A signal handler may call mmap while the thread is in mmap, and that is no part of the first
 * call. A wrapper with a large frame looks the same; repeats_inner_call() sees to that.
 */
CAPTURE_INLINE bool may_interrupt(struct capture_thread *thread, const struct open_call *call)
{
    const struct open_call *outer = innermost_call(thread);
    /* On an alternate stack the difference may wrap around. */
    return outer && outer->caller.sp - call->caller.sp >= MIN_SIGNAL_FRAME;
}

/* For a call whose return is probed. False when it is nested, and so not opened. */
CAPTURE_INLINE bool capture_enter(struct host *host, const struct probe_row *row, uint32_t index)
{
    struct capture_thread *thread = host_thread(host);
    struct open_call *call = call_at(thread, thread->open_count);
    bool is_nested = thread->open_layers & (1U << row->layer);
    if (!call || (is_nested && row->layer != LAYER_MAPPING))
        return false;
    host_caller(host, &call->caller);
    if (is_nested && !may_interrupt(thread, call))
        return false;

    read_entry_operands(host, row, call->values);
    call->row = index;
    call->layer = is_nested ? LAYER_INTERRUPTING : row->layer;
    call->has_thrown = false;
    if (row->layer == LAYER_MAPPING)
        call->inner_mapping = 0;
    call->flags = thread->open_layers & (1U << LAYER_HEAP) ? EVENT_IN_HEAP : 0;
    if (row->action != ACTION_RELEASE && row->action != ACTION_UNMAP && !is_sized_at_return(row))
        call->flags |= judge_size(host, row, call->values);
    thread->open_count++;
    thread->open_layers |= 1U << call->layer;

    /* Once it has thrown, its stack is gone. */
    bool stack_now = (row->flags & PROBE_THROWS) && (call->flags & EVENT_WANTED);
    if (stack_now || (row->action != ACTION_DESCRIBE &&
                      may_be_recorded(host, row, call->values[VALUE_OLD_ADDRESS]))) {
        send_call(host, row, call, host_now(host), stack_now || host_stacks_releases(host));
        call->flags |= EVENT_ANNOUNCED;
    }
    if ((call->flags & EVENT_WANTED) || is_sized_at_return(row))
        call->entry_time = host_about_now(host);
    return true;
}

CAPTURE_INLINE bool has_failed(const struct probe_row *row, const uint64_t *values, uint64_t result)
{
    if (row->status == STATUS_NULL) /* for 0 bytes NULL is an answer, and realloc has released */
        return !values[VALUE_ADDRESS] && values[VALUE_SIZE];
    if (row->status == STATUS_MINUS_ONE)
        return result == UINT64_MAX;
    return row->status == STATUS_NONZERO ? (uint32_t)result != 0
                                         : row->status == STATUS_NEGATIVE && (int32_t)result < 0;
}

/* Whether a mapping call only passes on what a call inside it has recorded. */
CAPTURE_INLINE bool repeats_inner_call(struct capture_thread *thread, const struct open_call *call,
                                       const struct probe_row *row)
{
    bool maps = row->action == ACTION_MAP || row->action == ACTION_REMAP;
    uint64_t address = maps ? call->values[VALUE_ADDRESS] : 0;
    struct open_call *outer = call_at(thread, (uint64_t)thread->open_count - 2);
    if (outer)
        outer->inner_mapping = address;
    return address && address == call->inner_mapping;
}

/* At the return of the innermost open call. */
CAPTURE_INLINE void capture_return(struct host *host, struct open_call *call,
                                   const struct probe_row *row, uint64_t result)
{
    uint64_t *values = call->values;
    if (row->action == ACTION_DESCRIBE) {
        details_finish(host, row, call->row, values, result);
    } else {
        values[VALUE_ADDRESS] =
            operand_at_return(host, row->operands[VALUE_ADDRESS], values[VALUE_ADDRESS], result);
    }
    if (row->layer == LAYER_MAPPING && repeats_inner_call(host_thread(host), call, row)) {
        capture_abandon(host, call, true);
        return;
    }
    if (is_sized_at_return(row)) {
        call->entry_time -= host_about_now(host); /* measuring is no part of the call's time */
        if (settle_size(host, row, values, result))
            call->flags |= judge_size(host, row, values);
        call->entry_time += host_about_now(host);
    }
    bool wanted = call->flags & EVENT_WANTED, failed = has_failed(row, values, result);
    if (wanted || failed || (call->flags & EVENT_ANNOUNCED)) {
        uint64_t now = host_now(host);
        values[VALUE_DURATION] = wanted ? now - call->entry_time : 0;
        call->flags |= failed ? EVENT_RETURN | EVENT_FAILED : EVENT_RETURN;
        if (row->action == ACTION_RESIZE && !failed && (call->flags & EVENT_ANNOUNCED) &&
            (values[VALUE_ADDRESS] == values[VALUE_OLD_ADDRESS] || !host_is_threaded(host)))
            note_release(host, row, values[VALUE_OLD_ADDRESS]);
        if (wanted && !failed && values[VALUE_ADDRESS] && is_filtered(host, row))
            put_in_filter(host, values[VALUE_ADDRESS]);
        send_call(host, row, call, now,
                  wanted ? !(row->flags & (PROBE_THROWS | PROBE_STACKLESS)) : failed);
    }
    close_call(host_thread(host), call);
}
