#include "snapshot/capture/allocator_exit.h"

#include <signal.h>
#include <sys/syscall.h>

#include "abi/recorder_memory.h"
#include "binary/eh_frame.h"
#include "process/allocator_code.h"
#include "process/hardware.h"
#include "process/hardware_step.h"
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
/* A breakpoint costs more than a few tries, which do for all but the busiest threads. */
#define TRYING_TIME (3 * NS_PER_MS)
#define BREAKPOINT_TIMEOUT (20 * NS_PER_MS)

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

/* `*way_out` is where the allocator returns to, if that is found. */
static bool has_allocator_frame(const struct recorder_frames *own,
                                const struct thread_registers *registers, unsigned limit,
                                uint64_t *way_out)
{
    struct frame_registers frame = registers_frame(registers);
    enum walk_end end = WALK_NOT_ENDED;
    bool is_found = false;
    for (unsigned steps = 0; steps < (is_found ? MAX_STEPS : limit) && !end; steps++) {
        if (recorder_frames_skip(own, &frame, &end))
            continue;
        uint64_t address = walk_rule_address(frame.ip);
        const struct code_range *range = code_range_at(own->tracee->code, address);
        bool is_inside = range && range->module && is_allocator_code(range, address);
        if (is_found && !is_inside)
            *way_out = frame.ip & ~FRAME_IS_EXACT;
        if (*way_out || !range || !range->module)
            break;
        is_found = is_inside;
        const struct cfi_source *rules = &eh_frame_of(range->module->file)->source;
        end = walk_step(&frame, cfi_rule_at(rules, address - range->bias), read_stack_word,
                        (void *)own->tracee);
    }
    return is_found;
}

/* Until the event of a realloc is published, the ledger has the block's old address. */
static bool is_recording_move(const struct recorder_frames *own)
{
    struct capture_thread capture;
    if (!own->count ||
        !tracee_read(own->tracee, own->slot + offsetof(struct recorder_thread, capture), &capture,
                     sizeof capture))
        return false;
    for (uint32_t i = 0; i < MIN(capture.open_count, MAX_OPEN_CALLS); i++)
        if (capture.open[i].layer == LAYER_HEAP && capture.open[i].values[VALUE_OLD_ADDRESS])
            return true;
    return false;
}

static bool is_in_allocator(const struct tracee *tracee, pid_t tid, uint64_t *way_out)
{
    struct thread_registers registers;
    struct interrupted_call call = thread_interrupted_call(tid);
    bool waits = call.state != CALL_NOT_INTERRUPTED;
    if ((waits && call.number != SYS_futex) || THREAD_GET_ALL(tid, &registers) != 0)
        return false;
    struct recorder_frames own;
    recorder_frames_init(&own, tracee, &registers);
    return has_allocator_frame(&own, &registers, waits ? MAX_STEPS_IF_WAITING : MAX_STEPS,
                               way_out) ||
           is_recording_move(&own);
}

/* Job control, faults, breakpoints and ptrace's events are left for whoever lets it go. */
static bool resume(pid_t tid)
{
    static const int KEPT[] = {SIGTRAP, SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGABRT,
                               SIGSYS,  SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
    int signal = 0, event = hold_stop_event(tid, &signal);
    if (event == PTRACE_EVENT_STOP && signal == SIGTRAP)
        return hardware_resume(tid, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(KEPT); i++)
        if (signal == KEPT[i])
            return false;
    return !event && hardware_resume(tid, signal);
}

static void await_stops(const GArray *tids)
{
    uint64_t deadline = monotonic_ns() + BREAKPOINT_TIMEOUT;
    int signal;
    FOR_EACH_IN (const pid_t, tid, tids)
        while (hold_stop_event(*tid, &signal) < 0 && monotonic_ns() < deadline)
            g_usleep(RUN_US);
}

/* Leaves it in a plain stop, from which it can be borrowed. */
static void drop_breakpoint_signal(pid_t tid)
{
    siginfo_t details;
    int status;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) == 0 && hardware_sent(&details) &&
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 && ptrace(PTRACE_CONT, tid, NULL, NULL) == 0)
        hold_await(tid, &status);
}

/* Runs those of `unsure` that are inside for a moment, and leaves only them in it. */
static bool run_once(const struct tracee *tracee, GArray *unsure, bool may_run, bool may_break,
                     bool *is_inside, GError **error)
{
    g_autoptr(GArray) running = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GPtrArray) points = g_ptr_array_new_with_free_func((GDestroyNotify)hardware_close);
    FOR_EACH_IN (const pid_t, tid, unsure) {
        uint64_t way_out = 0;
        if (!is_in_allocator(tracee, *tid, &way_out))
            continue;
        /* Where the kernel steps over a breakpoint, it would leave a step pending in the thread. */
        struct hardware_point *point = may_run && may_break && way_out && !HARDWARE_STEP_BYTES
                                           ? hardware_open(*tid, HARDWARE_EXECUTE, way_out, 0, NULL)
                                           : NULL;
        if (point)
            g_ptr_array_add(points, point);
        if (may_run && resume(*tid))
            g_array_append_val(running, *tid);
        else
            *is_inside = true;
    }
    if (points->len)
        await_stops(running);
    else if (running->len)
        g_usleep(RUN_US);
    g_array_set_size(unsure, 0);
    bool is_held = hold_threads(running, unsure, error);
    for (guint i = 0; points->len && i < unsure->len; i++)
        drop_breakpoint_signal(g_array_index(unsure, pid_t, i));
    return is_held;
}

bool allocator_exit_await(const struct tracee *tracee, GArray *threads, pid_t ignored,
                          uint64_t timeout, bool *is_inside, GError **error)
{
    g_autoptr(GArray) unsure = g_array_new(FALSE, FALSE, sizeof(pid_t));
    FOR_EACH_IN (const pid_t, tid, threads)
        if (*tid != ignored)
            g_array_append_val(unsure, *tid);
    *is_inside = false;
    bool has_run = false;
    for (uint64_t start = monotonic_ns(), spent = 0; unsure->len; spent = monotonic_ns() - start) {
        if (!run_once(tracee, unsure, spent < timeout, spent >= TRYING_TIME, is_inside, error))
            return false;
        has_run |= unsure->len > 0;
    }
    if (!has_run)
        return true;
    /* Some may have ended, or made others. */
    g_array_set_size(threads, 0);
    return hold_process(tracee->pid, threads, error);
}
