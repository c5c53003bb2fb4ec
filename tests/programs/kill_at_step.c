/*
 * Preloaded into memtrace, it names each step on stderr and sends SIGKILL after the one numbered
 * KILL_AT_STEP. A step is a call that changes a traced process, or that finds a thread stopped:
 * dying after any other call is the same as dying before it.
 *
 * KILL_PID and KILL_SIGNAL choose another process than memtrace, and another signal.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static long chosen_step, chosen_pid, chosen_signal;

static long setting(const char *name, long otherwise)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void start(void)
{
    chosen_step = setting("KILL_AT_STEP", 0);
    chosen_pid = setting("KILL_PID", getpid());
    chosen_signal = setting("KILL_SIGNAL", SIGKILL);
    unsetenv("LD_PRELOAD");
}

static void step(const char *name)
{
    static long count;
    int code = errno;
    dprintf(STDERR_FILENO, "step %s\n", name);
    if (++count == chosen_step)
        kill((pid_t)chosen_pid, (int)chosen_signal);
    errno = code;
}

static const char *name_of_change(enum __ptrace_request request)
{
#define NAME(request)      \
    case PTRACE_##request: \
        return #request
    switch (request) {
    case PTRACE_PEEKDATA:
    case PTRACE_PEEKUSER:
#ifdef __x86_64__
    case PTRACE_GETREGS:
#endif
    case PTRACE_GETREGSET:
    case PTRACE_GETSIGINFO:
    case PTRACE_GETSIGMASK:
    case PTRACE_GETEVENTMSG:
    case PTRACE_GET_SYSCALL_INFO:
    case PTRACE_GET_RSEQ_CONFIGURATION:
        return NULL;
        NAME(SEIZE);
        NAME(INTERRUPT);
#ifdef __x86_64__
        NAME(SETREGS);
#endif
        NAME(SETREGSET);
        NAME(SETSIGMASK);
        NAME(POKEUSER);
        NAME(SYSCALL);
        NAME(CONT);
        NAME(LISTEN);
        NAME(DETACH);
    default:
        return "ptrace";
    }
}

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *);
    void *data = va_arg(arguments, void *);
    va_end(arguments);
    long result = REAL(ptrace)(request, tid, address, data);
    if (result == 0 && name_of_change(request))
        step(name_of_change(request));
    return result;
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    ssize_t result = REAL(pwrite)(fd, buf, n, offset);
    step("write");
    return result;
}

int ftruncate(int fd, off_t length)
{
    int result = REAL(ftruncate)(fd, length);
    step("truncate");
    return result;
}

int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    int result = REAL(waitid)(idtype, id, infop, options);
    if (result == 0 && infop->si_pid && idtype == P_PID)
        step("waitid");
    return result;
}

pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    pid_t result = REAL(waitpid)(pid, stat_loc, options);
    if (result > 0)
        step("waitpid");
    return result;
}
