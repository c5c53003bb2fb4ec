#include "collect/engine/halts.h"

#include <string.h>

#include "collect/engine/ptrace/doorbell.h"
#include "collect/engine/ptrace/recorder_instance.h"

void halts_set(const struct tracee *tracee, const struct halt_conditions *conditions, bool is_new)
{
    struct recorder_process *process = recorder_process_of(tracee);
    if (is_new) {
        process->halts.allowance = 0;
        memset(process->halts.passed_stacks, 0, sizeof process->halts.passed_stacks);
    }
    if (conditions)
        process->halts.conditions = *conditions;
    __atomic_store_n(&process->may_halt, conditions != NULL, __ATOMIC_SEQ_CST);
}

void halts_list(const struct tracee *tracee, GArray *halted)
{
    GHashTableIter slots;
    g_hash_table_iter_init(&slots, tracee->recorder_instance->slots);
    for (struct thread_slot *slot; g_hash_table_iter_next(&slots, NULL, (void **)&slot);) {
        if (!__atomic_load_n(&slot->thread->is_halted, __ATOMIC_SEQ_CST))
            continue;
        struct halted_thread thread = {tracee->id, slot->tid,
                                       slot->thread->halt_stack ? slot->thread->halt_block : 0};
        g_array_append_val(halted, thread);
    }
}

uint64_t halts_allocated(const struct tracee *tracee)
{
    return __atomic_load_n(&recorder_process_of(tracee)->halts.allocated, __ATOMIC_SEQ_CST);
}

void halts_set_allowance(const struct tracee *tracee, uint64_t allowance)
{
    __atomic_store_n(&recorder_process_of(tracee)->halts.allowance, allowance, __ATOMIC_SEQ_CST);
}

void halts_release(const struct tracee *tracee, pid_t tid, bool passes_stack)
{
    const struct thread_slot *slot =
        g_hash_table_lookup(tracee->recorder_instance->slots, GINT_TO_POINTER(tid));
    uint64_t stack = __atomic_load_n(&slot->thread->halt_stack, __ATOMIC_RELAXED);
    if (passes_stack)
        recorder_process_of(tracee)->halts.passed_stacks[stack % PASSED_STACKS] = stack;
    __atomic_store_n(&slot->thread->is_halted, false, __ATOMIC_SEQ_CST);
    futex_wake(&slot->thread->is_halted);
}

uint32_t halts_disown(const struct tracee *tracee)
{
    return __atomic_exchange_n(&recorder_process_of(tracee)->owner, 0, __ATOMIC_SEQ_CST);
}

bool halts_reclaim(const struct tracee *tracee, uint32_t owner)
{
    struct recorder_process *process = recorder_process_of(tracee);
    bool has_run = __atomic_exchange_n(&process->has_run_unowned, 0, __ATOMIC_SEQ_CST);
    __atomic_store_n(&process->owner, owner, __ATOMIC_SEQ_CST);
    return has_run;
}
