/*
 * What a hooked function runs. No pointer to shared memory is kept across the real call: a fork
 * or a new attach may give the thread other memory meanwhile.
 */
#include "recorder/frames.h"
#include "recorder/offsets.h"
#include "recorder/this_thread.h"
#include "target/recorder/control.h"
#include "target/recorder/host.h"
#include "target/recorder/redirects.h"

#define HEAP_BIT (1U << LAYER_HEAP)
#define NO_ROW (MAX_PROBE_ROWS - 1)
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

typedef uint64_t block_function(uint64_t, uint64_t, uint64_t);

bool recorder_enter(const struct saved_registers *saved);
bool recorder_leave(const struct saved_registers *saved);

CAPTURE_INLINE bool is_ours(slot_pointer slot, const struct recorder_site *site)
{
    return slot->recorder_id == site->recorder_id;
}

/* Gives a call that took the short way the record that it went without. */
static NOINLINE void open_quick_call(struct recorder_thread *thread)
{
    struct capture_thread *capture = &thread->capture;
    uint64_t frame = (uint64_t)thread->quick_frame;
    struct open_call *call = call_at(capture, capture->open_count);
    if (call) {
        *call = (struct open_call){.caller.sp = frame + 16, .row = NO_ROW, .layer = LAYER_HEAP};
        call->values[VALUE_SIZE] = thread->quick_size;
        system_read_stack(thread, frame, &call->caller.bp);
        system_read_stack(thread, frame + 8, &call->caller.ip);
        thread->wrapper_sp[capture->open_count++] = thread->quick_sp;
        capture->open_layers |= HEAP_BIT;
    }
    thread->quick_sp = 0;
}

/* False when nothing is to be recorded; otherwise end_work() must follow. */
CAPTURE_INLINE bool begin_work(struct host *host, const struct recorder_site *site)
{
    slot_pointer slot = this_thread();
    if (UNLIKELY(!is_ours(slot, site))) {
        control_notice_foreign_slot(site);
        return false;
    }
    struct recorder_thread *thread = host->thread = slot->self;
    if (UNLIKELY(!thread->process))
        return false;
    if (UNLIKELY(!collector_is_alive(thread->process))) {
        if (!LOAD(thread->process->has_run_unowned))
            STORE(thread->process->has_run_unowned, true);
        return false;
    }
    if (UNLIKELY(control_is_unseen_child())) {
        control_notice_unseen_child(thread->process);
        return false;
    }
    if (UNLIKELY(thread->is_busy)) { /* a signal handler has interrupted the recorder */
        if (row_has_layer(host_row(host, site->row)))
            count_loss(thread->process);
        return false;
    }
    thread->is_busy = true;
    thread->quick_limit = 0;
    SIGNAL_FENCE();
    if (UNLIKELY(thread->quick_sp))
        open_quick_call(thread);
    return true;
}

CAPTURE_INLINE void end_work(struct host *host)
{
    struct recorder_thread *thread = host->thread;
    SIGNAL_FENCE();
    thread->quick_limit = thread->capture.open_layers & HEAP_BIT ? 0 : thread->idle_limit;
    thread->is_busy = false;
}

static NOINLINE void drop_abandoned_calls(struct recorder_thread *thread, uint64_t sp, bool all)
{
    struct host host = {.thread = thread, .sp = sp};
    while (capture_drop_abandoned(&host, all))
        continue;
}

CAPTURE_INLINE struct hook_cost cost_of(const struct host *host, const struct recorder_site *site)
{
    const struct recorder_process *process = host->thread->process;
    return process->costs.of[process->is_threaded != 0][site->style];
}

/* Returns whether the call's return is wanted. */
CAPTURE_INLINE bool enter_call(struct host *host, const struct recorder_site *site,
                               const struct probe_row *row, uint32_t index, uint64_t wrapper_sp)
{
    struct recorder_thread *thread = host->thread;
    if (thread->capture.open_count) {
        drop_abandoned_calls(thread, host->sp, row->action == ACTION_JUMP);
        omit_ticks(thread, cost_of(host, site).passing);
    }
    if (row->status != STATUS_UNSEEN && thread->capture.open_count < MAX_OPEN_CALLS) {
        thread->wrapper_sp[thread->capture.open_count] = wrapper_sp;
        return capture_enter(host, row, index);
    }
    if (row->status != STATUS_UNSEEN) {
        count_loss(thread->process);
        return false;
    }
    if ((row->flags & PROBE_ANNOUNCES) && watch_take_announcement(thread, row, host->arguments))
        return false;
    if (row->action == ACTION_DESCRIBE && row->status == STATUS_UNSEEN)
        capture_describe(host, row, index);
    else if (row->action == ACTION_RELEASE)
        capture_release(host, row, index, operand_at_entry(host, row->operands[VALUE_OLD_ADDRESS]));
    return false;
}

/* The open call that is returning, if it is still known. */
CAPTURE_INLINE struct open_call *find_returning_call(struct host *host,
                                                     const struct recorder_site *site)
{
    omit_ticks(host->thread, cost_of(host, site).in_duration);
    struct open_call *call = innermost_call(host_thread(host));
    if (UNLIKELY(call && call->caller.sp < host->sp)) {
        drop_abandoned_calls(host->thread, host->sp - 16, false);
        call = innermost_call(host_thread(host));
    }
    return call && call->caller.sp == host->sp ? call : 0;
}

static void tell_of_kernel(const struct host *host, const struct probe_row *row, bool is_entry)
{
    if (UNLIKELY(row->flags & PROBE_RUNS_KERNEL) && host->thread->process->trap.on_kernel)
        host->thread->process->trap.on_kernel(is_entry);
}

/* False if the call would take the recorder's own memory away. */
static bool prepare_for_mapping_call(struct recorder_thread *thread, const struct probe_row *row,
                                     const uint64_t *arguments)
{
    if (row->action == ACTION_MAP && !(arguments[3] & MAP_FIXED))
        return true;
    if (thread->process->python.interpreters)
        python_before_unmapping(thread, false, arguments[0],
                                row->action == ACTION_UNMAP ? arguments[1] : ANY_PAGES);
    return row->action > ACTION_PROTECT || row->action < ACTION_MAP ||
           control_guard_memory(thread->process, arguments[0], arguments[1]);
}

/* Returns whether the call's return is wanted; for a control hook, whether the call is done. */
bool recorder_enter(const struct saved_registers *saved)
{
    const struct recorder_site *site = site_at_entry(saved);
    if (site->control)
        return control_enter(site, saved->arguments);
    struct host host = {
        .arguments = saved->arguments, .frame = &saved->bp, .sp = (uint64_t)(saved + 1)};
    slot_pointer slot = this_thread();
    struct recorder_thread *thread = is_ours(slot, site) ? slot->self : 0;
    if (!thread)
        control_notice_foreign_slot(site);
    if (!thread || !thread->process)
        return false;
    const struct probe_row *rows = thread->process->rows;
    uint32_t index = site->row;
    if (rows[index].action == ACTION_SELECT &&
        !(index = row_select(rows, index, saved->arguments[1])))
        return false;
    const struct probe_row *row = &rows[index];
    if (row->layer == LAYER_MAPPING && !prepare_for_mapping_call(thread, row, saved->arguments))
        return false;
    /* A handler that interrupted the recorder is most likely leaving it for good. */
    if (row->action == ACTION_JUMP && thread->is_busy) {
        count_loss(thread->process);
        thread->capture.open_count = thread->capture.open_layers = 0;
        thread->known_count = thread->is_busy = 0;
    }

    if (!begin_work(&host, site))
        return false;
    bool wraps = enter_call(&host, site, row, index, host.sp - site->wrapper_size);
    tell_of_kernel(&host, row, wraps);
    end_work(&host);
    return wraps;
}

bool recorder_leave(const struct saved_registers *saved)
{
    const struct recorder_site *site = site_at_return(saved);
    struct host host = {.sp = (uint64_t)(saved + 1)};
    if (!begin_work(&host, site))
        return false;
    tell_of_kernel(&host, host_row(&host, site->row), false);
    struct open_call *call = find_returning_call(&host, site);
    if (call)
        capture_return(&host, call, host_row(&host, call->row), saved->result);
    end_work(&host);
    return false;
}

/* A quick hook's own frame holds its caller's bp and the return address. */
CAPTURE_INLINE bool enter_from_frame(const struct probe_row *row, uint64_t one, uint64_t two,
                                     const struct recorder_site *site, const uint64_t *frame,
                                     uint64_t wrapper_sp)
{
    const uint64_t arguments[] = {one, two};
    struct host host = {.arguments = arguments, .frame = frame, .sp = (uint64_t)(frame + 2)};
    if (!begin_work(&host, site))
        return false;
    if (site->redirects)
        redirects_renew(site->redirects);
    bool wraps = enter_call(&host, site, row, site->row, wrapper_sp);
    end_work(&host);
    return wraps;
}

CAPTURE_INLINE uint64_t leave_from_frame(const struct probe_row *row, uint64_t result,
                                         const struct recorder_site *site, const uint64_t *frame)
{
    struct host host = {.sp = (uint64_t)(frame + 2)};
    if (!begin_work(&host, site))
        return result;
    struct open_call *call = find_returning_call(&host, site);
    if (call) {
        call->row = site->row;
        capture_return(&host, call, row, result);
    }
    end_work(&host);
    return result;
}

CAPTURE_INLINE bool is_certainly_unrecorded(slot_pointer slot, uint64_t address)
{
    const volatile uint32_t *filter = slot->filter;
    return !address ||
           (filter && (LIKELY(!filter_may_hold(filter[filter_cell(address)], address)) ||
                       LOAD(slot->process->released[released_slot(address)]) == address));
}

/* Whether a block is too small to record, and not the one to be sampled. Counts it if so. */
CAPTURE_INLINE bool takes_short_way(slot_pointer slot, uint64_t size, uint64_t old_address)
{
    if (size >= slot->quick_limit)
        return false;
    int64_t left = slot->capture.bytes_to_sample - (int64_t)size;
    if (left <= 0 || !is_certainly_unrecorded(slot, old_address))
        return false;
    slot->capture.bytes_to_sample = left;
    return true;
}

typedef uint64_t quick_hook(uint64_t, uint64_t, uint64_t, const struct recorder_site *);
typedef bool quick_enter(uint64_t, uint64_t, const uint64_t *, const struct recorder_site *,
                         uint64_t, uint64_t);
typedef uint64_t quick_leave(uint64_t, const struct recorder_site *, const uint64_t *);
typedef uint64_t short_way(uint64_t, uint64_t, uint64_t, const struct recorder_site *,
                           slot_pointer);

/*
 * Both ways are in quick.S, and must be reached by tail calls. They call _enter and _leave. `one`
 * and `two` name the arguments that are the row's first and second.
 */
#define DEFINE_ENTRY(name, row, one, two)                                                   \
    quick_hook name, name##_long_way;                                                       \
    quick_enter name##_enter;                                                               \
    bool name##_enter(UNUSED uint64_t first, UNUSED uint64_t second, const uint64_t *frame, \
                      const struct recorder_site *site, uint64_t sp, UNUSED uint64_t third) \
    {                                                                                       \
        return enter_from_frame(&QUICK_ROWS[row], one, two, site, frame, sp);               \
    }

#define DEFINE_ALLOCATING_HOOK(name, row, one, two, size_expression, old_address)        \
    DEFINE_ENTRY(name, row, one, two)                                                    \
    short_way name##_short_way;                                                          \
    quick_leave name##_leave;                                                            \
    uint64_t name##_leave(uint64_t result, const struct recorder_site *site,             \
                          const uint64_t *frame)                                         \
    {                                                                                    \
        return leave_from_frame(&QUICK_ROWS[row], result, site, frame);                  \
    }                                                                                    \
    uint64_t name(uint64_t first, uint64_t second, uint64_t third,                       \
                  const struct recorder_site *site)                                      \
    {                                                                                    \
        uint64_t size = size_expression;                                                 \
        slot_pointer slot = this_thread();                                               \
        if (UNLIKELY(!is_ours(slot, site)) || !takes_short_way(slot, size, old_address)) \
            return name##_long_way(first, second, third, site);                          \
        slot->quick_limit = 0;                                                           \
        slot->quick_size = size;                                                         \
        return name##_short_way(first, second, third, site, slot);                       \
    }

#define DEFINE_ALLOCATING_HOOKS(prefix, one, two)                                                 \
    DEFINE_ALLOCATING_HOOK(prefix##_malloc, QUICK_MALLOC, one, two, one, 0)                       \
    DEFINE_ALLOCATING_HOOK(prefix##_calloc, QUICK_CALLOC, one, two, saturating_product(one, two), \
                           0)                                                                     \
    DEFINE_ALLOCATING_HOOK(prefix##_realloc, QUICK_REALLOC, one, two, two, one)

DEFINE_ALLOCATING_HOOKS(quick, first, second)
DEFINE_ALLOCATING_HOOKS(python, second, third)

#define DEFINE_RELEASING_HOOK(name, address)                                       \
    DEFINE_ENTRY(name, QUICK_FREE, address, 0)                                     \
    uint64_t name(uint64_t first, uint64_t second, uint64_t third,                 \
                  const struct recorder_site *site)                                \
    {                                                                              \
        slot_pointer slot = this_thread();                                         \
        if (LIKELY(is_ours(slot, site) && is_certainly_unrecorded(slot, address))) \
            return ((block_function *)site->original)(first, second, third);       \
        return name##_long_way(first, second, third, site);                        \
    }

DEFINE_RELEASING_HOOK(quick_free, first)
DEFINE_RELEASING_HOOK(python_free, second)
