#include "thread/interruption.h"

#include <errno.h>
#include <glib.h>
#include <linux/futex.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <time.h>

#define SVC 0xd4000001

static bool is_call_at(pid_t tid, uint64_t address)
{
    uint64_t pair = ptrace(PTRACE_PEEKDATA, tid, address & ~UINT64_C(7), NULL);
    return (uint32_t)(pair >> (address & 4) * 8) == SVC;
}

bool thread_is_before_call(const struct thread_registers *registers)
{
    return (long)registers->call < 0 && is_call_at((pid_t)registers->tid, registers->ip);
}

/* The kernel still has it, but shows it only for a stop that seems to be at a call's entry. */
static bool read_first_argument(pid_t tid, uint64_t *argument)
{
    siginfo_t stop;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) != 0)
        return false;
    siginfo_t entry = stop;
    entry.si_code = PTRACE_EVENT_SECCOMP << 8 | SIGTRAP;
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &entry);
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
    *argument = call.seccomp.args[0];
    return call.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

static bool is_descriptor_of(pid_t tid, uint64_t fd, const char *kind)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%u", tid, (uint32_t)fd);
    g_autofree char *target = g_file_read_link(path, NULL);
    return target && g_str_has_prefix(target, kind);
}

/*
 * A thread that is just back from a signal handler looks the same, but the kernel then has the
 * handler's last x0. So the argument must suit a call that fails at a stop; see signal(7).
 */
static bool may_fail_at_stop(pid_t tid, uint64_t number, uint64_t first)
{
    switch (number) {
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return is_descriptor_of(tid, first, "anon_inode:[eventpoll]");
    case SYS_io_uring_enter:
        return is_descriptor_of(tid, first, "anon_inode:[io_uring]");
    case SYS_semop:
    case SYS_semtimedop:
        return first <= INT_MAX && semctl((int)first, 0, GETPID) >= 0;
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        errno = 0;
        ptrace(PTRACE_PEEKDATA, tid, first, NULL);
        return !errno;
    default:
        return number != SYS_close && is_descriptor_of(tid, first, "socket:");
    }
}

static struct interrupted_call call_of(const struct thread_registers *r)
{
    pid_t tid = (pid_t)r->tid;
    struct interrupted_call call = {
        CALL_NOT_INTERRUPTED, r->x[CALL_NUMBER_REGISTER], {r->x[0], r->x[1], r->x[2], r->x[3]}};
    if (thread_is_before_call(r))
        call.state = CALL_RESTARTS;
    else if ((long)r->call < 0 && (long)r->result == -EINTR &&
             is_call_at(tid, r->ip - SYSCALL_SIZE) && read_first_argument(tid, call.arguments) &&
             may_fail_at_stop(tid, call.number, call.arguments[0]))
        call.state = CALL_FAILS;
    return call;
}

struct interrupted_call thread_interrupted_call(pid_t tid)
{
    struct thread_registers registers;
    return THREAD_GET_ALL(tid, &registers) == 0 ? call_of(&registers)
                                                : (struct interrupted_call){0};
}

bool thread_undo_interruption(pid_t tid)
{
    struct thread_registers registers;
    if (THREAD_GET_ALL(tid, &registers) != 0)
        return false;
    struct interrupted_call call = call_of(&registers);
    registers.ip -= SYSCALL_SIZE;
    registers.x[0] = call.arguments[0];
    return call.state == CALL_FAILS && THREAD_SET_ALL(tid, &registers) == 0;
}

void thread_end_call(pid_t tid, long result)
{
    struct thread_registers registers;
    if (THREAD_GET_ALL(tid, &registers) != 0)
        return;
    registers.ip += thread_is_before_call(&registers) ? SYSCALL_SIZE : 0;
    registers.result = result;
    THREAD_SET_ALL(tid, &registers);
}

enum reentry thread_reentry(pid_t tid)
{
    struct thread_registers r;
    if (THREAD_GET_ALL(tid, &r) != 0 || !thread_is_before_call(&r))
        return REENTRY_NEEDLESS;
    uint32_t operation = r.x[1] & FUTEX_CMD_MASK;
    switch (r.x[CALL_NUMBER_REGISTER]) {
    case SYS_clone: /* These do not wait, and would not stop as others do. */
    case SYS_clone3:
    case SYS_execve:
    case SYS_execveat:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_rt_sigreturn:
        return REENTRY_NEEDLESS;
    case SYS_nanosleep:
        return REENTRY_TIMED;
    case SYS_clock_nanosleep:
        return r.x[1] & TIMER_ABSTIME ? REENTRY_PLAIN : REENTRY_TIMED;
    case SYS_futex:
        return operation == FUTEX_WAIT && r.x[3] ? REENTRY_TIMED : REENTRY_PLAIN;
    default:
        return REENTRY_PLAIN;
    }
}
