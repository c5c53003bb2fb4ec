#include "collect/signals.h"

#include <sys/signalfd.h>

#include "base/units.h"

/* A signal sent to the whole process group reaches all of it within this time. */
#define GROUP_DELAY (50 * NS_PER_MS)

static const int ENDING[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int FOR_PROGRAM[] = {SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};

bool signals_open(struct signals *signals, bool launching, GError **error)
{
    /* A closed pipe and a file size limit are errors of a write, not the end of memtrace. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(ENDING); i++) {
        /* nohup's wish holds. A shell ignores SIGINT for any job in the background. */
        struct sigaction action;
        sigaction(ENDING[i], NULL, &action);
        if (ENDING[i] != SIGHUP || action.sa_handler != SIG_IGN)
            sigaddset(&set, ENDING[i]);
    }
    for (size_t i = 0; launching && i < G_N_ELEMENTS(FOR_PROGRAM); i++)
        sigaddset(&set, FOR_PROGRAM[i]);
    /* Under memtrace top, ncurses' handler for this one would interrupt the supervisor's waits. */
    sigset_t blocked = set;
    sigaddset(&blocked, SIGWINCH);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    *signals = (struct signals){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (signals->fd < 0)
        return failure_errno(error, "cannot wait for signals");
    return !launching || (signals->group = group_listener_start(signals->fd, error));
}

void signals_close(struct signals *signals)
{
    /* What is pending was meant for the program. */
    struct signalfd_siginfo news;
    while (read(signals->fd, &news, sizeof news) > 0)
        continue;
    close_fd(&signals->fd);
    g_clear_pointer(&signals->group, group_listener_stop);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static bool suspends(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static void suspend_self(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void pass_on(struct signals *signals, pid_t pid)
{
    for (int number = 1; number < NSIG; number++) {
        uint64_t sent_at = signals->sent_at[number];
        if (!sent_at || monotonic_ns() - sent_at < GROUP_DELAY)
            continue;
        if (getpgid(pid) != getpgrp() ||
            !group_listener_has_heard(signals->group, number, sent_at - GROUP_DELAY))
            kill(pid, number);
        signals->sent_at[number] = 0;
    }
}

void signals_handle(struct signals *signals, struct program_state *program, pid_t pid)
{
    bool program_runs = program && !program->has_ended;
    struct signalfd_siginfo news;
    while (read(signals->fd, &news, sizeof news) == sizeof news) {
        int number = (int)news.ssi_signo;
        bool is_kept = number == SIGINT && signals->keeps_interrupts;
        signals->is_interrupted |= is_kept;
        if (number == SIGCHLD || is_kept)
            continue;
        if (suspends(number) || number == SIGCONT)
            signals->suspension = suspends(number) ? number : 0;
        else if (!program_runs)
            signals->stop_asked = true;
        /* The terminal signals the whole group, but for a hang-up only the session's leader. */
        bool reached_program = news.ssi_code == SI_KERNEL && number != SIGHUP;
        if (program_runs && !reached_program && (pid_t)news.ssi_pid != pid)
            signals->sent_at[number] = monotonic_ns();
    }
    if (program_runs)
        pass_on(signals, pid);
    /* Not sooner: the program's own handler, which may restore the terminal, needs us awake. */
    if (program && signals->suspension && (program->is_stopped || program->has_ended)) {
        suspend_self(signals->suspension);
        signals->suspension = 0;
        program->is_stopped = false;
    }
}
