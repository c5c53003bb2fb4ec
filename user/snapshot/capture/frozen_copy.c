#include "snapshot/capture/frozen_copy.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/memory_budget.h"
#include "process/injection.h"
#include "thread/cave.h"

#define COPY_NAME "memtrace-copy"
#define WATCH_PERIOD_MS 4
#define EXIT_TIMEOUT_MS 2000

struct frozen_copy {
    pid_t pid;
    int process_fd, memory_fd, pipe_fd;
    struct thread_registers at_birth;
    uint64_t reserve;
    GThread *watcher;
    int is_over, was_dropped;
};

/* False once it has ended, and is reaped. */
static bool await_stop(pid_t pid, int *status)
{
    return TEMP_FAILURE_RETRY(waitpid(pid, status, __WALL)) == pid && WIFSTOPPED(*status);
}

/* Reaps it, and returns the child that it made; or 0. */
static pid_t run_to_end(pid_t pid)
{
    unsigned long child = 0;
    for (int status; await_stop(pid, &status); ptrace(PTRACE_CONT, pid, NULL, NULL))
        if (status >> 16 == PTRACE_EVENT_CLONE)
            ptrace(PTRACE_GETEVENTMSG, pid, NULL, &child);
    return (pid_t)child;
}

/* The copy was born just after a system call that is followed by its exit. */
static bool aim(const struct frozen_copy *copy, long number, uint64_t first, uint64_t second,
                uint64_t third)
{
    struct thread_registers registers = copy->at_birth;
    registers.ip -= SYSCALL_SIZE;
    registers_load_call(&registers, number, (uint64_t[SYSCALL_ARGUMENTS]){first, second, third});
    return THREAD_SET_ALL(copy->pid, &registers) == 0;
}

static bool call(const struct frozen_copy *copy, long number, uint64_t first, uint64_t second)
{
    if (!aim(copy, number, first, second, 0))
        return false;
    for (int stops = 0, status; stops < 2; stops += WSTOPSIG(status) == SYSCALL_STOP)
        if (ptrace(PTRACE_SYSCALL, copy->pid, NULL, NULL) != 0 || !await_stop(copy->pid, &status))
            return false;
    errno = -(int)THREAD_GET(copy->pid, result);
    return !errno;
}

/* Its descriptors are 0 and 1, as it has no others. */
static bool park(struct frozen_copy *copy)
{
    int status;
    if (!await_stop(copy->pid, &status) ||
        ptrace(PTRACE_SETOPTIONS, copy->pid, NULL, PTRACE_O_TRACESYSGOOD) != 0 ||
        THREAD_GET_ALL(copy->pid, &copy->at_birth) != 0)
        return false;
    /* It has no use for the frame by which the borrowed thread returns. */
    uint64_t scratch = copy->at_birth.sp;
    return (copy->process_fd = (int)syscall(SYS_pidfd_open, copy->pid, 0)) >= 0 &&
           (copy->memory_fd = procfs_open(copy->pid, "mem", O_RDWR)) >= 0 &&
           pwrite(copy->memory_fd, COPY_NAME, sizeof COPY_NAME, (off_t)scratch) > 0 &&
           call(copy, SYS_prctl, PR_SET_NAME, scratch) && call(copy, SYS_pipe2, scratch, 0) &&
           (copy->pipe_fd = procfs_open(copy->pid, "fd/1", O_RDWR)) >= 0 &&
           call(copy, SYS_close, 1, 0) && aim(copy, SYS_read, 0, scratch, 1) &&
           ptrace(PTRACE_CONT, copy->pid, NULL, NULL) == 0;
}

static void prefer_for_oom_kill(pid_t pid)
{
    OWNED_FD fd = procfs_open(pid, "oom_score_adj", O_WRONLY);
    if (fd >= 0)
        dprintf(fd, "1000");
}

static void kill_copy(const struct frozen_copy *copy)
{
    syscall(SYS_pidfd_send_signal, copy->process_fd, SIGKILL, NULL, 0);
}

static bool has_ended_within(const struct frozen_copy *copy, int milliseconds)
{
    struct pollfd end = {copy->process_fd, POLLIN, 0};
    return end.fd < 0 || TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) > 0;
}

/* Each page that the program writes to takes memory twice while the copy lives. */
static void *watch_memory(void *pointer)
{
    struct frozen_copy *copy = pointer;
    while (!has_ended_within(copy, WATCH_PERIOD_MS) && !g_atomic_int_get(&copy->is_over)) {
        if (memory_room_of(copy->pid) >= copy->reserve)
            continue;
        g_atomic_int_set(&copy->was_dropped, true);
        kill_copy(copy);
        break;
    }
    return NULL;
}

struct frozen_copy *frozen_copy_new(const struct tracee *tracee, const GArray *threads,
                                    uint64_t reserve, GError **error)
{
    OWNED(injection) *injection = injection_new_for_copy(tracee, threads);
    if (injection_finds_subreaper(injection)) {
        error_set(error, 0, "it is a subreaper, and would adopt a copy of itself");
        return NULL;
    }
    pid_t pid = 0;
    g_autoptr(GError) problem = NULL;
    pid_t helper = injection_begin_copy(injection, &problem);
    if (helper) {
        pid = run_to_end(helper);
        injection_end_copy(injection);
    }
    if (!pid) {
        /* What follows a semicolon is advice on recording, which does not help a snapshot. */
        const char *cause =
            problem ? problem->message : "fork failed in it, or Linux is older than 5.9";
        error_set(error, 0, "it cannot be copied: %.*s", (int)strcspn(cause, ";"), cause);
        return NULL;
    }

    OWNED(frozen_copy) *copy = g_new(struct frozen_copy, 1);
    *copy = (struct frozen_copy){
        .pid = pid, .process_fd = -1, .memory_fd = -1, .pipe_fd = -1, .reserve = reserve};
    prefer_for_oom_kill(pid);
    if (!park(copy)) {
        error_set_errno(error, "its copy cannot be used");
        if (aim(copy, SYS_exit, 0, 0, 0) && ptrace(PTRACE_CONT, pid, NULL, NULL) == 0)
            run_to_end(pid);
        return NULL;
    }
    copy->watcher = g_thread_try_new("copy watcher", watch_memory, copy, error);
    return copy->watcher ? g_steal_pointer(&copy) : NULL;
}

void frozen_copy_free(struct frozen_copy *copy)
{
    g_atomic_int_set(&copy->is_over, true);
    /* It does not go by itself if it has been stopped or frozen. */
    if (write(copy->pipe_fd, "", 1) != 1 || !has_ended_within(copy, EXIT_TIMEOUT_MS)) {
        kill_copy(copy);
        has_ended_within(copy, EXIT_TIMEOUT_MS);
    }
    /* This passes it on to its parent, unless the supervisor has done so. */
    waitid(P_PIDFD, copy->process_fd, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
    close_fd(&copy->pipe_fd);
    if (copy->watcher)
        g_thread_join(copy->watcher);
    close_fd(&copy->memory_fd);
    close_fd(&copy->process_fd);
    g_free(copy);
}

int frozen_copy_memory_fd(const struct frozen_copy *copy)
{
    return copy->memory_fd;
}

bool frozen_copy_was_dropped(const struct frozen_copy *copy)
{
    return g_atomic_int_get(&copy->was_dropped);
}
