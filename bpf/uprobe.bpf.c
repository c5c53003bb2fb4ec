/*
 * The uprobe engine's programs: capture.h, hosted in the kernel.
 *
 * A function that is not static is verified once, and not for each way of reaching it. It must test
 * its pointers for NULL. Calls nest at most 8 deep, and both stack walks use all of that.
 *
 * With all inlined, the largest program takes 735,000 of the verifier's million steps on Linux
 * 6.12, against 49,000 as it is. Open calls and scratch space are in task storage, as a uprobe's
 * program can be preempted.
 */
#include "abi/python_state.h"
#include "bpf/segment.h"
#include "bpf/stack.h"
#include "capture/capture.h"

#define MAX_NAMESPACE_DEPTH 33
#define COST_BATCH_NS 50000
/* What an event takes in a ring besides its words. */
#define PERF_OVERHEAD (16 + offsetof(struct bpf_sample, event.words))
#define TEXT_STEPS 512
#define TMPFS_MAGIC 0x01021994
#define FILE_TYPE_MASK 0170000
#define REGULAR_FILE 0100000
#define KERNEL_MINOR_BITS 20
#define UNUSED __attribute__((unused))

/* The kernel allows the helpers that read memory only in programs with this licence. */
char LICENSE[] SEC("license") = "GPL";

/* Scratch space too is for each thread, not each CPU: a uprobe's program can be preempted. */
struct thread_state {
    uint64_t arguments[ENTRY_REGISTERS];
    /* What the probes have cost the thread, in ns; and how much of that is in `shared` too. */
    uint64_t cost, shared_cost;
    uint64_t text_size;
    uint32_t slot;      /* of the process */
    uint32_t own_cost;  /* of the call that is being entered: see struct probe_cost */
    uint32_t row;       /* of the call that is being entered */
    uint32_t in_kernel; /* that call is seen by a kprobe */
    uint32_t ioctl_row; /* of the call whose kretprobe is waited for; or 0 */
    struct frame_registers caller;
    struct capture_thread capture;
    struct walk walk;
    struct python_runtime python;
    struct bpf_sample sample;
};

/* By this name every kernel knows a function's argument for the program's context. */
struct bpf_user_pt_regs_t {
    uint64_t unused;
};
#define program_context struct bpf_user_pt_regs_t

struct host {
    program_context *context;
    struct thread_state *state;
};

TASK_STORAGE(threads, struct thread_state);

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} events SEC(".maps");

/* The only variable, so the collector finds it at the start of the .bss map. */
struct bpf_shared shared;

static inline UNUSED uint64_t host_code_mask(void)
{
    return shared.code_mask;
}

CAPTURE_INLINE const struct capture_settings *host_settings(UNUSED struct host *host)
{
    return &shared.settings;
}

CAPTURE_INLINE struct capture_thread *host_thread(struct host *host)
{
    return &host->state->capture;
}

CAPTURE_INLINE const struct probe_row *host_row(UNUSED struct host *host, uint32_t index)
{
    return &shared.rows[index & (MAX_PROBE_ROWS - 1)];
}

CAPTURE_INLINE uint64_t host_now(UNUSED struct host *host)
{
    return bpf_ktime_get_ns();
}

/*
 * A clock of the time that durations leave out: the probes' cost, and waiting for a CPU, which
 * mostly begins in a probe. A call with no layer keeps all, to tell what events lay inside it.
 */
static __always_inline uint64_t omitted_time(struct host *host, uint32_t row, uint32_t unspent)
{
    struct task_struct *task = current_task();
    if (host_row(host, row)->layer == LAYER_NONE)
        return 0;
    uint64_t waited = bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
    return host->state->cost - unspent + waited;
}

/* Only durations begin at this time. */
CAPTURE_INLINE uint64_t host_about_now(struct host *host)
{
    uint64_t omitted = omitted_time(host, host->state->row, host->state->own_cost);
    return host_now(host) - omitted;
}

CAPTURE_INLINE uint32_t host_random(UNUSED struct host *host)
{
    return bpf_get_prandom_u32();
}

CAPTURE_INLINE uint64_t host_read(UNUSED struct host *host, uint64_t address, uint32_t width)
{
    uint64_t value = 0;
    bpf_probe_read_user(&value, width == 4 ? 4 : 8, (void *)address);
    return value;
}

CAPTURE_INLINE uint64_t host_argument(struct host *host, uint32_t number)
{
    if (RESULT_ADDRESS_REGISTERS && number == SOURCE_RESULT_ADDRESS)
        return host->state->arguments[ENTRY_REGISTERS - 1];
    uint64_t index = (uint64_t)number - 1;
    PIN(index);
    if (index < REGISTER_ARGUMENTS)
        return host->state->arguments[index];
    return host_read(host, host->state->caller.sp + 8 * (index - REGISTER_ARGUMENTS), 8);
}

CAPTURE_INLINE uint32_t *host_filter_cell(UNUSED struct host *host, uint64_t address)
{
    return &shared.filter[filter_cell(address)];
}

/* Beside the trap, a needless event costs little. */
CAPTURE_INLINE uint64_t *host_released_slot(UNUSED struct host *host, UNUSED uint64_t address)
{
    return NULL;
}

CAPTURE_INLINE bool host_is_threaded(UNUSED struct host *host)
{
    return true;
}

CAPTURE_INLINE bool host_stacks_releases(UNUSED struct host *host)
{
    return false;
}

CAPTURE_INLINE uint64_t *host_budget_paid_at(struct host *host)
{
    return &shared.processes[host->state->slot & (PROCESS_SLOTS - 1)].budget_paid_at;
}

CAPTURE_INLINE uint64_t host_budget_time(struct host *host)
{
    return host_now(host);
}

CAPTURE_INLINE bool host_is_congested(UNUSED struct host *host)
{
    return shared.load.bytes > shared.load.limit;
}

CAPTURE_INLINE void host_set_certain_size(UNUSED struct host *host, UNUSED uint64_t size)
{
}

CAPTURE_INLINE uint32_t host_copy(UNUSED struct host *host, void *to, uint64_t address,
                                  uint32_t size)
{
    if (!bpf_probe_read_user(to, size, (void *)address))
        return size;
    /* What is wanted of a kernel's parameter may end with its page. */
    return size > 8 && !bpf_probe_read_user(to, 8, (void *)address) ? 8 : 0;
}

CAPTURE_INLINE uint32_t host_copy_text(UNUSED struct host *host, void *to, uint64_t address)
{
    long size = bpf_probe_read_user_str(to, MAX_COPY_BYTES, (void *)address);
    return size > 0 ? size : 0;
}

static __always_inline struct inode *inode_of(int fd)
{
    struct task_struct *task = current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if ((unsigned)fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    return BPF_CORE_READ(file, f_inode);
}

CAPTURE_INLINE bool host_is_vfork_child(UNUSED struct host *host)
{
    struct task_struct *task = current_task();
    return BPF_CORE_READ(task, vfork_done);
}

CAPTURE_INLINE uint64_t host_device_number(UNUSED struct host *host, int fd)
{
    struct inode *inode = inode_of(fd);
    uint32_t device = BPF_CORE_READ(inode, i_rdev);
    return device_number(device >> KERNEL_MINOR_BITS, device & ((1U << KERNEL_MINOR_BITS) - 1));
}

CAPTURE_INLINE uint64_t host_shared_object(UNUSED struct host *host, int fd)
{
    struct inode *inode = inode_of(fd);
    if (BPF_CORE_READ(inode, i_sb, s_magic) != TMPFS_MAGIC ||
        (BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK) != REGULAR_FILE)
        return 0;
    return shared_object_id(BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino));
}

/* Whether `sp` is that of a signal handler on an alternate stack, which has interrupted `call`. */
static __always_inline bool is_above_on_other_stack(const struct open_call *call, uint64_t sp)
{
    struct task_struct *task = current_task();
    return sp - task->sas_ss_sp < task->sas_ss_size && call->caller.sp < task->sas_ss_sp;
}

CAPTURE_INLINE bool host_is_running(struct host *host, const struct open_call *call)
{
    uint64_t sp = host->state->caller.sp;
    if (sp > call->caller.sp)
        return is_above_on_other_stack(call, sp);
    if (!CALL_PUSH_BYTES && sp < call->caller.sp) {
        host->state->walk.frame = host->state->caller;
        return descends_from(&host->state->walk, &call->caller);
    }
    uint64_t return_address = CALL_PUSH_BYTES
                                  ? host_read(host, call->caller.sp - CALL_PUSH_BYTES, 8)
                                  : host->state->caller.ip;
    if (may_be_trampoline(return_address))
        return true;
    /* At the same depth it either jumped here, or its caller is trying again. */
    if (return_address == call->caller.ip)
        return sp < call->caller.sp || call->row != host->state->row;
    /* A signal can come inside the uretprobe trampoline, which has overwritten the address. */
    return call->caller.sp - sp >= MIN_SIGNAL_FRAME && find_pending_return(call->caller.sp);
}

CAPTURE_INLINE void host_caller(struct host *host, struct frame_registers *caller)
{
    *caller = host->state->caller;
    if (host->state->in_kernel)
        return;
    if (CALL_PUSH_BYTES)
        caller->ip = host_read(host, caller->sp - CALL_PUSH_BYTES, 8);
    undo_uretprobe(caller);
}

CAPTURE_INLINE struct event *host_begin_event(struct host *host)
{
    return &host->state->sample.event;
}

static __always_inline bool send_sample(void *context, struct bpf_sample *sample)
{
    const struct event_header *header = &sample->event.header;
    uint64_t words = (uint64_t)header->value_count + header->frame_count;
    __sync_fetch_and_add(&shared.load.bytes, PERF_OVERHEAD + words * 8);
    PIN(words);
    if (words <= VALUE_COUNT + MAX_FRAMES &&
        !bpf_perf_event_output(context, &events, BPF_F_CURRENT_CPU, sample,
                               offsetof(struct bpf_sample, event.words) + words * 8))
        return true;
    __sync_fetch_and_add(&shared.lost_events, 1);
    return false;
}

CAPTURE_INLINE void host_end_event(struct host *host, UNUSED const struct event *event)
{
    send_sample(host->context, &host->state->sample);
}

__noinline int measure_text_parts(struct thread_state *state, uint64_t text)
{
    for (int i = 0; i < TEXT_STEPS; i++)
        if (!state || !measure_text_part(&(struct host){NULL, state}, text, &state->text_size))
            return false;
    return true;
}

/* Of up to 1 GiB. A longer one counts as lost too. */
__noinline int measure_text(struct thread_state *state, uint64_t text)
{
    for (int i = 0; i < TEXT_STEPS; i++)
        if (!measure_text_parts(state, text))
            return 0;
    __sync_fetch_and_add(&shared.lost_events, 1);
    return 0;
}

CAPTURE_INLINE uint64_t text_size(struct host *host, uint64_t text)
{
    host->state->text_size = 0;
    measure_text(host->state, text);
    return host->state->text_size;
}

#include "bpf/python.h"

CAPTURE_INLINE void host_send(struct host *host, const struct event_header *header,
                              const uint64_t *values, const struct frame_registers *caller)
{
    struct thread_state *state = host->state;
    if (caller)
        take_python_frames(host->context, state, header->time);
    struct event *event = host_begin_event(host);
    event->header = *header;
    event->words[0] = values[0];
    if (header->value_count > 1)
        __builtin_memcpy(event->words, values, VALUE_COUNT * sizeof *values);
    if (caller) {
        state->walk.frame = *caller;
        add_frames(state);
    }
    host_end_event(host, event);
    state->cost += host_now(host) - header->time;
}

__noinline int select_row(uint32_t index, uint32_t argument)
{
    return (int)row_select(shared.rows, index, argument);
}

/* The thread's id as the collector sees it. */
__noinline int find_thread_id(void)
{
    struct task_struct *task = current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    uint32_t depth = BPF_CORE_READ(pid, level);
    for (uint32_t level = 0; level <= depth && level < MAX_NAMESPACE_DEPTH; level++) {
        /* Or clang 19 joins the two bounds in one that Linux 6.1's verifier cannot follow. */
        PIN(depth);
        struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
                              (uint64_t)level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(number, ns, ns.inum) == shared.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline bool is_traced(const struct task_struct *task,
                                      const struct process_slot *process, uint32_t image)
{
    return image && (!process->start_stack || task->mm->start_stack == process->start_stack);
}

/* A sharer's link outlasts its exec for a while, and some kernels run a link for all sharers. */
__noinline int is_meant_for_thread(uint32_t slot, uint32_t flags)
{
    const struct process_slot *process = &shared.processes[slot & (PROCESS_SLOTS - 1)];
    uint32_t thread = process->sharer_count ? find_thread_id() : 0;
    for (int i = 0; thread && i < MAX_SHARERS; i++)
        if (process->sharers[i] == thread)
            return (flags & COOKIE_SHARER) != 0;
    return !(flags & COOKIE_SHARER);
}

static __always_inline void adopt_state(struct host *host, struct thread_state *state,
                                        const struct process_slot *process)
{
    if (state->cost - state->shared_cost >= COST_BATCH_NS) {
        __sync_fetch_and_add(&shared.cost, state->cost - state->shared_cost);
        state->shared_cost = state->cost;
    }
    state->walk.ranges = process->ranges;
    state->python = process->python;
    host->state = state;
}

static __always_inline bool begin_hit(struct host *host, const struct process_slot *process)
{
    struct task_struct *task = current_task();
    uint32_t image = process->image;
    if (!is_traced(task, process, image))
        return false;
    struct thread_state *state =
        bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state) {
        __sync_fetch_and_add(&shared.lost_events, 1);
        return false;
    }
    if (state->sample.image != image) {
        state->sample.image = image;
        state->sample.thread = find_thread_id();
        state->capture.open_count = state->capture.open_layers = state->ioctl_row = 0;
    }
    adopt_state(host, state, process);
    return true;
}

/* For the thread's `row`. Returns whether it has opened a call. */
__noinline int begin_call(program_context *context, struct thread_state *state)
{
    if (!state)
        return false;
    struct host host = {context, state};
    const struct probe_row *row = host_row(&host, state->row);
    if (row->status == STATUS_UNSEEN)
        capture_describe(&host, row, state->row);
    else if (state->capture.open_count < MAX_OPEN_CALLS)
        return capture_enter(&host, row, state->row);
    else
        __sync_fetch_and_add(&shared.lost_events, 1);
    return false;
}

__noinline int end_innermost_call(program_context *context, struct thread_state *state,
                                  uint64_t result)
{
    struct host host = {context, state};
    struct open_call *call = state ? innermost_call(&state->capture) : NULL;
    if (!call)
        return 0;
    call->entry_time += omitted_time(&host, call->row, 0);
    capture_return(&host, call, host_row(&host, call->row), result);
    return 0;
}

__noinline int abandon_innermost_call(program_context *context, struct thread_state *state,
                                      int has_no_result)
{
    struct open_call *call = state ? innermost_call(&state->capture) : NULL;
    if (call)
        capture_abandon(&(struct host){context, state}, call, has_no_result);
    return 0;
}

__noinline int is_innermost_call_over(struct thread_state *state)
{
    const struct open_call *call = state ? innermost_call(&state->capture) : NULL;
    return call && !host_is_running(&(struct host){NULL, state}, call);
}

/* A tail jump lets several calls return at once. */
static __always_inline void leave_calls(struct host *host, uint64_t caller_sp, uint64_t result)
{
    for (int i = 0; i < MAX_OPEN_CALLS; i++) {
        struct open_call *call = innermost_call(host_thread(host));
        if (!call || call->caller.sp > caller_sp)
            return;
        if (call->caller.sp == caller_sp)
            end_innermost_call(host->context, host->state, result);
        else if (is_above_on_other_stack(call, caller_sp))
            return;
        else
            abandon_innermost_call(host->context, host->state, false);
    }
}

static __always_inline int choose_hold_signal(void)
{
    struct task_struct *task = current_task();
    uint64_t blocked = task->blocked.sig[0];
    if (!(blocked & UINT64_C(1) << (HOLD_SIGNAL - 1)))
        return HOLD_SIGNAL;
    bool handled = BPF_CORE_READ(task, sighand, action[SECOND_HOLD_SIGNAL - 1].sa.sa_handler);
    return handled && !(blocked & UINT64_C(1) << (SECOND_HOLD_SIGNAL - 1)) ? SECOND_HOLD_SIGNAL : 0;
}

static __always_inline bool hold_thread(struct process_slot *process)
{
    int signal = shared.supervised ? choose_hold_signal() : 0;
    if (!signal || bpf_send_signal_thread(signal))
        return false;
    __sync_fetch_and_add(&process->holds, 1);
    return true;
}

static __always_inline void send_notice(struct host *host)
{
    struct event_header header = {.time = host_now(host), .row = host->state->row};
    uint64_t no_value = 0;
    host_send(host, &header, &no_value, NULL);
}

static __always_inline void drop_abandoned_calls(struct host *host, bool at_longjmp)
{
    for (int i = 0; i < MAX_OPEN_CALLS && host->state->capture.open_count; i++) {
        if (!at_longjmp && !is_innermost_call_over(host->state))
            break;
        abandon_innermost_call(host->context, host->state, at_longjmp);
    }
}

#include "bpf/moved_code.h"

static __always_inline void enter_call(struct host *host, const struct pt_regs *registers,
                                       struct process_slot *process, uint32_t index)
{
    if (host_row(host, index)->action == ACTION_SELECT &&
        !(index = select_row(index, PT_ARGUMENT(registers, 1))))
        return;
    const struct probe_row *row = host_row(host, index);
    struct thread_state *state = host->state;
    state->row = index;
    state->in_kernel = false;
    for (int i = 0; i < ENTRY_REGISTERS; i++)
        state->arguments[i] = PT_ARGUMENT(registers, i);
    state->caller.sp = registers->PT_SP + CALL_PUSH_BYTES;
    state->caller.bp = registers->PT_BP;
    if (!CALL_PUSH_BYTES)
        state->caller.ip = code_address(PT_LINK(registers));
    frame_set_link(&state->caller, 0);

    drop_abandoned_calls(host, row->action == ACTION_JUMP);
    notice_moved_code(state, process, row->action);

    if (row->status != STATUS_UNSEEN || row->action == ACTION_DESCRIBE)
        begin_call(host->context, state);
    else if (row->action == ACTION_RELEASE)
        capture_release(host, row, index, operand_at_entry(host, row->operands[VALUE_OLD_ADDRESS]));
    else if (row->action == ACTION_SPAWN || row->action == ACTION_EXECUTE ||
             (row->action == ACTION_SHUTDOWN && host_read(host, state->python.shutdown, 8)) ||
             (row->action == ACTION_LOADER && !hold_thread(process)))
        send_notice(host);
}

SEC("uprobe")
int on_instruction(struct pt_regs *registers)
{
    union probe_cookie cookie = {bpf_get_attach_cookie(registers)};
    struct process_slot *process = &shared.processes[cookie.slot & (PROCESS_SLOTS - 1)];
    struct host host = {.context = (program_context *)registers};
    if (!is_meant_for_thread(cookie.slot, cookie.flags) || !begin_hit(&host, process))
        return 0;
    if ((cookie.flags & COOKIE_ENTRY) && cookie.binding == process->binding) {
        const struct probe_cost *cost = &shared.costs[cookie.style & (PROBE_STYLES - 1)];
        host.state->slot = cookie.slot;
        host.state->cost += cost->whole;
        host.state->own_cost = cost->in_duration;
        enter_call(&host, registers, process, cookie.row);
    }
    if (cookie.flags & COOKIE_EXIT)
        leave_calls(&host, registers->PT_SP + CALL_PUSH_BYTES, registers->PT_RESULT);
    return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs *registers)
{
    union probe_cookie cookie = {bpf_get_attach_cookie(registers)};
    const struct process_slot *process = &shared.processes[cookie.slot & (PROCESS_SLOTS - 1)];
    /* On Linux 6.1, a perf uretprobe also runs for every other process that has one there. */
    struct task_struct *task = current_task();
    struct thread_state *state = bpf_task_storage_get(&threads, task, NULL, 0);
    uint32_t image = process->image;
    if (!state || state->sample.image != image || !is_traced(task, process, image) ||
        !is_meant_for_thread(cookie.slot, cookie.flags))
        return 0;
    struct host host = {.context = (program_context *)registers};
    adopt_state(&host, state, process);
    leave_calls(&host, registers->PT_SP, registers->PT_RESULT);
    return 0;
}

#include "bpf/kprobes.h"
