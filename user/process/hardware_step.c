#include "process/hardware_step.h"

#include "process/hold.h"
#include "thread/stepping.h"

#define MAX_INSTRUCTIONS_AHEAD 8
#define STEP_US 200

enum step_state {
    STEP_NONE,
    STEP_PENDING,
    /* Its watchpoints stay off until the breakpoint after an exclusive store's loop. */
    STEP_POSTPONED,
};

static GHashTable *steps; /* enum step_state, by tid */

void hardware_expect_steps(void)
{
    if (HARDWARE_STEP_BYTES && !steps)
        steps = g_hash_table_new(NULL, NULL);
}

static enum step_state state_of(pid_t tid)
{
    return steps ? GPOINTER_TO_INT(g_hash_table_lookup(steps, GINT_TO_POINTER(tid))) : STEP_NONE;
}

bool hardware_is_before_step(const struct thread_registers *registers)
{
    return registers->flags & STEP_PENDING_FLAG;
}

void hardware_note_step(pid_t tid)
{
    struct thread_registers registers;
    siginfo_t stop;
    /* A step that was nobody's has ended in a trap, which leaves the same sign. */
    if (steps && !state_of(tid) && THREAD_GET_ALL(tid, &registers) == 0 &&
        hardware_is_before_step(&registers) && ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) == 0 &&
        (stop.si_signo != SIGTRAP || stop.si_code != TRAP_TRACE))
        g_hash_table_insert(steps, GINT_TO_POINTER(tid), GINT_TO_POINTER(STEP_PENDING));
}

void hardware_forget_step(pid_t tid)
{
    if (steps)
        g_hash_table_remove(steps, GINT_TO_POINTER(tid));
}

void hardware_clear_step(pid_t tid)
{
    struct thread_registers registers;
    /* The kernel clears the flag as it takes the registers. */
    if (state_of(tid) && THREAD_GET_ALL(tid, &registers) == 0)
        THREAD_SET_ALL(tid, &registers);
    hardware_forget_step(tid);
}

bool hardware_resume(pid_t tid, int signal)
{
    hardware_note_step(tid);
    bool is_pending = state_of(tid) == STEP_PENDING;
    if (is_pending)
        hardware_forget_step(tid);
    return ptrace(is_pending ? PTRACE_SINGLESTEP : PTRACE_CONT, tid, NULL, signal) == 0;
}

bool hardware_finish_step(pid_t tid, int signal)
{
    hardware_note_step(tid);
    hardware_end_store(tid);
    if (state_of(tid) != STEP_PENDING || !hardware_resume(tid, signal))
        return false;
    g_usleep(STEP_US);
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    return true;
}

int hardware_drop_step(pid_t tid)
{
    int own = state_of(tid) ? hardware_choose_signal(tid) : 0, status;
    siginfo_t details;
    if (!own || !thread_step_in_place(tid, own))
        return -1;
    hardware_forget_step(tid);
    if (!hold_await(tid, &status) || ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) != 0)
        return -1;
    return details.si_signo == own || hardware_sent(&details) ? 0 : details.si_signo;
}

/* TRAP_TRACE comes after a debugger that left in the midst of its steps. No program can raise these
 * by itself. */
bool hardware_step_sent(const siginfo_t *signal)
{
    return steps && signal->si_signo == SIGTRAP &&
           (signal->si_code == SIGTRAP || signal->si_code == TRAP_TRACE);
}

bool hardware_break_after(const struct tracee *tracee, pid_t tid, uint64_t ip,
                          struct hardware_point **point)
{
    uint32_t code[MAX_INSTRUCTIONS_AHEAD] = {0};
    uint64_t store = ip - HARDWARE_STEP_BYTES;
    size_t count = G_N_ELEMENTS(code);
    while (count && !tracee_read(tracee, store, code, count * sizeof *code))
        count--;
    int64_t offset = offset_after_store(code, count);
    if (offset && !*point)
        *point = hardware_open(tid, HARDWARE_EXECUTE, store + offset, 0, NULL);
    if (!offset || !*point || !hardware_enable_at(*point, store + offset))
        return false;
    if (is_exclusive_store(code[0]))
        g_hash_table_insert(steps, GINT_TO_POINTER(tid), GINT_TO_POINTER(STEP_POSTPONED));
    return true;
}

/* The kernel asks for no step at a breakpoint while it believes that one is under way. */
void hardware_end_store(pid_t tid)
{
    if (state_of(tid))
        g_hash_table_insert(steps, GINT_TO_POINTER(tid), GINT_TO_POINTER(STEP_PENDING));
}

bool hardware_repeats_store(const struct tracee *tracee, uint64_t ip)
{
    uint32_t store;
    return HARDWARE_STEP_BYTES &&
           tracee_read(tracee, ip - HARDWARE_STEP_BYTES, &store, sizeof store) &&
           is_exclusive_store(store);
}
