#include "collect/launch/group_listener.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/units.h"
#include "process/procfs.h"

#define NAME "signal-listener"

/* In memory that the two processes share. */
struct group_listener {
    pid_t pid;
    uint64_t heard_at[NSIG];
};

/* So that a signal for every process named memtrace does not pass for one to the group. */
static void change_name(void)
{
    size_t length = 0;
    g_autofree char *arguments = procfs_read(getpid(), "cmdline", &length);
    if (length)
        strncpy(program_invocation_name, NAME, length - 1);
    prctl(PR_SET_NAME, NAME);
}

static G_NORETURN void listen_for_signals(struct group_listener *listener, int signal_fd,
                                          pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    change_name();
    dup2(signal_fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    while (getppid() == parent) {
        struct signalfd_siginfo news;
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
        if (read(STDIN_FILENO, &news, sizeof news) == sizeof news)
            __atomic_store_n(&listener->heard_at[news.ssi_signo], monotonic_ns(), __ATOMIC_SEQ_CST);
    }
    _exit(EXIT_SUCCESS);
}

struct group_listener *group_listener_start(int signal_fd, GError **error)
{
    struct group_listener *listener =
        mmap(NULL, sizeof *listener, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid(), child = listener == MAP_FAILED ? -1 : fork();
    if (child < 0) {
        error_set_errno(error, "cannot start a process");
        return NULL;
    }
    if (!child)
        listen_for_signals(listener, signal_fd, parent);
    listener->pid = child;
    return listener;
}

void group_listener_stop(struct group_listener *listener)
{
    /* If somebody killed it, it has been reaped, and its PID may be another's. */
    if (waitpid(listener->pid, NULL, WNOHANG) == 0) {
        kill(listener->pid, SIGKILL);
        waitpid(listener->pid, NULL, 0);
    }
    munmap(listener, sizeof *listener);
}

bool group_listener_has_heard(const struct group_listener *listener, int signal, uint64_t since)
{
    /* It may not have had a turn to run yet. */
    return (procfs_status_field(listener->pid, "ShdPnd", 16) >> (signal - 1) & 1) ||
           __atomic_load_n(&listener->heard_at[signal], __ATOMIC_SEQ_CST) >= since;
}
