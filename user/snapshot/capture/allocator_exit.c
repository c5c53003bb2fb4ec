#include "snapshot/capture/allocator_exit.h"

#include <signal.h>
#include <sys/syscall.h>

#include "abi/recorder_memory.h"
#include "binary/eh_frame.h"
#include "process/allocator_code.h"
#include "process/hold.h"
#include "process/recorder_frames.h"
#include "snapshot/model/address_space.h"
#include "thread/thread.h"
#include "unwind/walk.h"

/* Enough to get through the hooks on mmap, or a short signal handler. */
#define MAX_STEPS 16
/* A thread that waits for an arena's lock is just inside, and there may be thousands of others. */
#define MAX_STEPS_IF_WAITING 4
#define RUN_US 10

void allocator_exit_prepare(const struct tracee *tracee)
{
    FOR_EACH_IN (const struct code_range, range, tracee->code)
        if (range->module)
            allocator_code_of(range->module);
}

static bool is_allocator_code(const struct code_range *range, uint64_t address)
{
    FOR_EACH_IN (const struct address_span, span, allocator_code_of(range->module))
        if (address - range->bias >= span->start && address - range->bias < span->end)
            return true;
    return false;
}

static bool has_allocator_frame(const struct recorder_frames *own,
                                const struct thread_registers *registers)
{
    struct frame_registers frame = registers_frame(registers);
    enum walk_end end = WALK_NOT_ENDED;
    unsigned steps = registers->call == SYS_futex ? MAX_STEPS_IF_WAITING : MAX_STEPS;
    for (; steps && !end; steps--) {
        if (recorder_frames_skip(own, &frame, &end))
            continue;
        uint64_t address = walk_rule_address(frame.ip);
        const struct code_range *range = code_range_at(own->tracee->code, address);
        if (!range || !range->module)
            return false;
        if (is_allocator_code(range, address))
            return true;
        const struct cfi_source *rules = &eh_frame_of(range->module->file)->source;
        end = walk_step(&frame, cfi_rule_at(rules, address - range->bias), read_stack_word,
                        (void *)own->tracee);
    }
    return false;
}

/* Until the event of a realloc is published, the ledger has the block's old address. */
static bool is_recording_move(const struct recorder_frames *own, uint64_t slot)
{
    struct capture_thread capture;
    if (!own->count || !tracee_read(own->tracee, slot + offsetof(struct recorder_thread, capture),
                                    &capture, sizeof capture))
        return false;
    for (uint32_t i = 0; i < MIN(capture.open_count, MAX_OPEN_CALLS); i++)
        if (capture.open[i].layer == LAYER_HEAP && capture.open[i].values[VALUE_OLD_ADDRESS])
            return true;
    return false;
}

static bool is_in_allocator(const struct tracee *tracee, pid_t tid)
{
    struct thread_registers registers;
    if (thread_was_blocked(tid) || THREAD_GET_ALL(tid, &registers) != 0)
        return false;
    struct recorder_frames own;
    recorder_frames_init(&own, tracee, registers.slot);
    return has_allocator_frame(&own, &registers) || is_recording_move(&own, registers.slot);
}

/* Job control, faults, breakpoints and ptrace's events are left for whoever lets it go. */
static bool resume(pid_t tid)
{
    static const int KEPT[] = {SIGTRAP, SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGABRT,
                               SIGSYS,  SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
    int signal = 0, event = hold_stop_event(tid, &signal);
    if (event == PTRACE_EVENT_STOP && signal == SIGTRAP)
        return ptrace(PTRACE_CONT, tid, NULL, NULL) == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(KEPT); i++)
        if (signal == KEPT[i])
            return false;
    return !event && ptrace(PTRACE_CONT, tid, NULL, signal) == 0;
}

bool allocator_exit_await(const struct tracee *tracee, GArray *threads, pid_t ignored,
                          uint64_t timeout, bool *is_inside, GError **error)
{
    uint64_t deadline = monotonic_ns() + timeout;
    g_autoptr(GArray) unsure = g_array_copy(threads);
    bool has_run = false;
    *is_inside = false;
    while (unsure->len) {
        g_autoptr(GArray) running = g_array_new(FALSE, FALSE, sizeof(pid_t));
        FOR_EACH_IN (const pid_t, tid, unsure) {
            if (*tid == ignored || !is_in_allocator(tracee, *tid))
                continue;
            if (monotonic_ns() < deadline && resume(*tid))
                g_array_append_val(running, *tid);
            else
                *is_inside = true;
        }
        g_array_set_size(unsure, 0);
        if (!running->len)
            break;
        has_run = true;
        g_usleep(RUN_US);
        if (!hold_threads(running, unsure, error))
            return false;
    }
    if (!has_run)
        return true;
    /* Some may have ended, or made others. */
    g_array_set_size(threads, 0);
    return hold_process(tracee->pid, threads, error);
}
