/*
 * The programs on the drivers' ioctl entry points: the end of uprobe.bpf.c. They feed the rows that
 * libc's `ioctl` would, from the registers that the thread had at its system call.
 *
 * They run for every process, so each first looks for a mark in the task storage of the
 * thread-group leader.
 */
#pragma once

/* ERESTARTSYS to ERESTART_RESTARTBLOCK: the kernel mostly makes the call again. */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516

/* On each traced process's first thread, so a reused PID inherits nothing. */
TASK_STORAGE(targets, struct kprobe_target);

/* A kprobe runs for every process of the machine, so this comes first. */
static __always_inline const struct kprobe_target *find_target(void)
{
    const struct kprobe_target *target =
        bpf_task_storage_get(&targets, current_task()->group_leader, NULL, 0);
    if (!target || shared.processes[target->slot & (PROCESS_SLOTS - 1)].image != target->image)
        return NULL;
    return target;
}

/* So that a stack begins at the caller of `ioctl` or `syscall`, as it does from a hook there. */
__noinline int leave_wrapper(struct walk *walk, const struct kprobe_target *target)
{
    if (!walk || !target)
        return 0;
    bool inside = false;
    for (int i = 0; i < MAX_WRAPPERS; i++)
        inside |= walk->frame.ip - target->wrappers[i].start < target->wrappers[i].size;
    if (!inside)
        return 0;
    walk->range[RANGE_END] = 0;
    return move_to_caller(walk);
}

/* Returns the thread's open ioctl, if it has one, and forgets that it is waited for. */
static __always_inline struct open_call *take_ioctl(struct thread_state *state,
                                                    struct process_slot *process)
{
    uint32_t row = state->ioctl_row;
    if (!row)
        return NULL;
    state->ioctl_row = 0;
    __sync_fetch_and_add(&process->open_ioctls, -1);
    struct open_call *call = innermost_call(&state->capture);
    return call && call->row == row ? call : NULL;
}

SEC("kprobe")
int on_ioctl(struct pt_regs *registers)
{
    const struct kprobe_target *target = find_target();
    if (!target)
        return 0;
    struct process_slot *process = &shared.processes[target->slot & (PROCESS_SLOTS - 1)];
    const struct pt_regs *user = (void *)bpf_task_pt_regs(current_task());
    struct host host = {.context = (program_context *)registers};
    if (user->PT_SYSCALL != __NR_ioctl || !begin_hit(&host, process))
        return 0;

    struct thread_state *state = host.state;
    if (state->ioctl_row)
        __sync_fetch_and_add(&process->missed_returns, 1);
    if (take_ioctl(state, process))
        abandon_innermost_call(host.context, state, true);
    if (!(state->row = select_row(shared.ioctl_row, PT_ARGUMENT(user, 1))))
        return 0;

    state->in_kernel = true;
    state->own_cost = 0;
    for (int i = 0; i < 3; i++)
        state->arguments[i] = PT_ARGUMENT(user, i);
    state->walk.frame = PT_FRAME(user);
    leave_wrapper(&state->walk, target);
    state->caller = state->walk.frame;
    drop_abandoned_calls(&host, false);

    if (begin_call(host.context, state)) {
        state->ioctl_row = state->row;
        __sync_fetch_and_add(&process->open_ioctls, 1);
    }
    return 0;
}

SEC("kretprobe")
int on_ioctl_return(struct pt_regs *registers)
{
    const struct kprobe_target *target = find_target();
    struct thread_state *state =
        target ? bpf_task_storage_get(&threads, current_task(), NULL, 0) : NULL;
    if (!state || state->sample.image != target->image)
        return 0;
    struct process_slot *process = &shared.processes[target->slot & (PROCESS_SLOTS - 1)];
    struct open_call *call = take_ioctl(state, process);
    if (!call)
        return 0;

    struct host host = {.context = (program_context *)registers};
    adopt_state(&host, state, process);
    int result = (int)registers->PT_RESULT;
    if (result <= -FIRST_RESTART_CODE && result >= -LAST_RESTART_CODE)
        close_call(&state->capture, call);
    else
        end_innermost_call(host.context, state, result < 0 ? -1 : result);
    return 0;
}
