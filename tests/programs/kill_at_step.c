/*
 * Preloaded into memtrace, it names each step on stderr and sends SIGKILL after the one numbered
 * KILL_AT_STEP. A step is a call that changes a traced process, or that finds a thread stopped:
 * dying after any other call is the same as dying before it.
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

static long fatal_step;

__attribute__((constructor)) static void start(void)
{
    const char *step = getenv("KILL_AT_STEP");
    fatal_step = step ? strtol(step, NULL, 10) : 0;
    unsetenv("LD_PRELOAD");
}

static void step(const char *name)
{
    static long count;
    int code = errno;
    dprintf(STDERR_FILENO, "step %s\n", name);
    if (++count == fatal_step)
        raise(SIGKILL);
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
    case PTRACE_GETREGS:
    case PTRACE_GETSIGINFO:
    case PTRACE_GETSIGMASK:
    case PTRACE_GETEVENTMSG:
        return NULL;
        NAME(SEIZE);
        NAME(INTERRUPT);
        NAME(SETREGS);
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

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    ssize_t result = REAL(pwrite)(fd, bytes, size, offset);
    step("write");
    return result;
}

int ftruncate(int fd, off_t size)
{
    int result = REAL(ftruncate)(fd, size);
    step("truncate");
    return result;
}

int waitid(idtype_t type, id_t id, siginfo_t *news, int options)
{
    int result = REAL(waitid)(type, id, news, options);
    if (result == 0 && news->si_pid && type == P_PID)
        step("waitid");
    return result;
}

pid_t waitpid(pid_t pid, int *status, int options)
{
    pid_t result = REAL(waitpid)(pid, status, options);
    if (result > 0)
        step("waitpid");
    return result;
}
