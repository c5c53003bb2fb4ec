#include "collect/engine/requests.h"

#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/link.h"
#include "collect/engine/ptrace/recorder_instance.h"

union control_request request_read(const struct tracee *tracee, unsigned index)
{
    const struct recorder_process *process = recorder_process_of(tracee);
    return (union control_request){
        process ? __atomic_load_n(&process->control.requests[index].word, __ATOMIC_SEQ_CST) : 0};
}

void request_answer(const struct tracee *tracee, unsigned index, union control_request request)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (!process)
        return;
    /* A thread that gave up has withdrawn it, and another may have taken its place. */
    union control_request *place = &process->control.requests[index];
    __atomic_compare_exchange_n(&place->word, &request.word, 0, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    futex_wake(&place->futex);
}

static bool take_flag(uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_RELAXED) &&
           __atomic_exchange_n(flag, false, __ATOMIC_SEQ_CST);
}

struct missed_requests requests_take_missed(const struct tracee *tracee)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (!process)
        return (struct missed_requests){0};
    struct control_state *control = &process->control;
    return (struct missed_requests){take_flag(&control->missed_rescan),
                                    take_flag(&control->has_given_up),
                                    take_flag(&control->has_unseen_child)};
}

void requests_set_attached(const struct tracee *tracee, bool is_attached)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (!process)
        return;
    __atomic_store_n(&process->control.is_attached, is_attached, __ATOMIC_SEQ_CST);
    if (tracee->recorder_instance->recorder)
        link_write(tracee, tracee->recorder_instance);
}

void requests_set_polled(const struct tracee *tracee, bool is_polled)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (process && process->control.is_polled != is_polled)
        __atomic_store_n(&process->control.is_polled, is_polled, __ATOMIC_SEQ_CST);
}

bool requests_can_be_made(const struct tracee *tracee)
{
    const struct recorder_process *process = recorder_process_of(tracee);
    uint64_t address = 0;
    return process && !process->is_sandboxed &&
           tracee_read(tracee, tracee->recorder_instance->channel->address, &address,
                       sizeof address) &&
           address == tracee->recorder_instance->channel->address;
}

void requests_ask_at_cleanup(const struct tracee *tracee)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (process)
        __atomic_store_n(&process->control.wants_cleanup, true, __ATOMIC_SEQ_CST);
}
