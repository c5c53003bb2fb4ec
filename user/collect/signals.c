#include "collect/signals.h"

#include <string.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "base/units.h"

/* A signal sent to the whole process group reaches all of it within this time. */
#define GROUP_DELAY (50 * NS_PER_MS)

/* What a signal does when there is no launched program to pass it to. */
enum signal_role {
    SIGNAL_UNTOUCHED,
    SIGNAL_ENDS,
    SIGNAL_IGNORED,
    SIGNAL_JOB_CONTROL,
};

struct received_signal {
    int number;
    bool has_value; /* from sigqueue() */
    union sigval value;
    uint64_t time;
};

static enum signal_role role_of(int number)
{
    switch (number) {
    case SIGINT:
    case SIGTERM:
    case SIGHUP:
    case SIGQUIT:
    case SIGABRT:
    case SIGALRM:
    case SIGXCPU:
    case SIGPWR:
        return SIGNAL_ENDS;
    case SIGUSR1:
    case SIGUSR2:
    case SIGVTALRM:
    case SIGPROF:
    case SIGIO:
    case SIGSTKFLT:
        return SIGNAL_IGNORED;
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGCONT:
        return SIGNAL_JOB_CONTROL;
    default:
        return number >= SIGRTMIN ? SIGNAL_IGNORED : SIGNAL_UNTOUCHED;
    }
}

/* As under nohup. */
static bool was_ignored_at_start(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signals_open(struct signals *signals, const struct collect_options *options, GError **error)
{
    /* A closed pipe and a file size limit are errors of a write, not the end of memtrace. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    log_set_waiting(false);

    /* A view or a prompt handles Ctrl-Z itself. */
    bool takes_job_control = options->program || !(options->live_consumer || options->debugger_ops);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    for (int number = 1; number < NSIG; number++)
        if (role_of(number) == SIGNAL_JOB_CONTROL ? takes_job_control : role_of(number))
            sigaddset(&set, number);
    /* Under memtrace top, ncurses' handler for this one would interrupt the supervisor's waits. */
    sigset_t blocked = set;
    sigaddset(&blocked, SIGWINCH);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    *signals =
        (struct signals){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK),
                         .for_program = g_array_new(FALSE, FALSE, sizeof(struct received_signal))};
    if (signals->fd < 0)
        return failure_errno(error, "cannot wait for signals");
    return !options->program || (signals->group = group_listener_start(signals->fd, error));
}

/* NOLINTBEGIN(bugprone-signal-handler): these calls only read tables, poll and write. */
/* A handler, since a program that is started later would inherit SIG_IGN or a mask. */
static void act_after_recording(int number)
{
    if (role_of(number) != SIGNAL_ENDS)
        return;
    log_from_signal_handler(
        (const char *[]){"stopped by SIG", sigabbrev_np(number),
                         " after the recording; 'memtrace report' reads its session", NULL});
    signal(number, SIG_DFL);
    raise(number);
}
/* NOLINTEND(bugprone-signal-handler) */

void signals_close(struct signals *signals)
{
    /* What is pending was meant for the program. */
    struct signalfd_siginfo news;
    while (read(signals->fd, &news, sizeof news) > 0)
        continue;
    close_fd(&signals->fd);
    g_clear_pointer(&signals->group, group_listener_stop);
    g_clear_pointer(&signals->for_program, g_array_unref);
    for (int number = 1; number < NSIG; number++)
        if ((role_of(number) == SIGNAL_ENDS || role_of(number) == SIGNAL_IGNORED) &&
            !was_ignored_at_start(number))
            signal(number, act_after_recording);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    log_set_waiting(true);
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

static void keep_for_program(struct signals *signals, const struct signalfd_siginfo *news)
{
    struct received_signal received = {(int)news->ssi_signo, news->ssi_code == SI_QUEUE,
                                       .value.sival_ptr = (void *)news->ssi_ptr, monotonic_ns()};
    /* As in the kernel, only real-time signals are counted. */
    for (guint i = 0; received.number < SIGRTMIN && i < signals->for_program->len; i++)
        if (g_array_index(signals->for_program, struct received_signal, i).number ==
            received.number)
            return;
    g_array_append_val(signals->for_program, received);
}

static void pass_on(struct signals *signals, pid_t pid)
{
    guint count = 0;
    FOR_EACH_IN (struct received_signal, each, signals->for_program) {
        if (monotonic_ns() - each->time < GROUP_DELAY)
            break;
        count++;
        if (each->has_value)
            sigqueue(pid, each->number, each->value);
        else if (getpgid(pid) != getpgrp() ||
                 !group_listener_has_heard(signals->group, each->number, each->time - GROUP_DELAY))
            kill(pid, each->number);
    }
    g_array_remove_range(signals->for_program, 0, count);
}

/* The terminal signals the whole group, but for a hang-up only the session's leader. */
static bool is_from_terminal(const struct signalfd_siginfo *news)
{
    int number = (int)news->ssi_signo;
    return news->ssi_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || role_of(number) == SIGNAL_JOB_CONTROL);
}

/* As `kill -l` has it. */
static char *name_of(int number)
{
    if (number == SIGIO)
        return g_strdup("SIGIO");
    return number < SIGRTMIN ? g_strconcat("SIG", sigabbrev_np(number), NULL)
                             : g_strdup_printf("SIGRTMIN+%d", number - SIGRTMIN);
}

static void take_for_self(struct signals *signals, int number, struct notes *notes)
{
    /* nohup's wish holds, but a shell ignores SIGINT and SIGQUIT for any job in the background. */
    if (number == SIGCONT || (number == SIGHUP && was_ignored_at_start(number)))
        return;
    bool ends = role_of(number) == SIGNAL_ENDS;
    signals->stop_asked |= ends;
    /* Ctrl-C is the usual end of a recording. */
    if (!notes || number == SIGINT)
        return;
    g_autofree char *name = name_of(number);
    if (ends)
        notes_add(notes, NOTE_REMARK, 0, "Recording was stopped by %s.", name);
    else
        notes_add(notes, NOTE_REMARK, 0,
                  "memtrace ignored %s%s; SIGINT or SIGTERM stops recording.", name,
                  role_of(number) == SIGNAL_JOB_CONTROL
                      ? ", as the traced process would wait while memtrace is suspended"
                      : "");
}

void signals_handle(struct signals *signals, struct program_state *program, pid_t pid,
                    struct notes *notes)
{
    bool program_runs = program && !program->has_ended;
    struct signalfd_siginfo news;
    while (read(signals->fd, &news, sizeof news) == sizeof news) {
        int number = (int)news.ssi_signo;
        bool is_kept = number == SIGINT && signals->keeps_interrupts;
        signals->is_interrupted |= is_kept;
        if (number == SIGCHLD || is_kept)
            continue;
        bool is_own_limit = number == SIGXCPU && news.ssi_code == SI_KERNEL;
        if (program && role_of(number) == SIGNAL_JOB_CONTROL)
            signals->suspension = number == SIGCONT ? 0 : number;
        else if (!program_runs || is_own_limit)
            take_for_self(signals, number, notes);
        if (program_runs && !is_own_limit && !is_from_terminal(&news) && (pid_t)news.ssi_pid != pid)
            keep_for_program(signals, &news);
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
