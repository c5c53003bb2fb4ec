#include "cli/trial_recording.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/log.h"
#include "cli/collect.h"
#include "collect/collect.h"

/* Over the default threshold, and under glibc's for a mapping of its own. */
#define BLOCK_SIZE 54321
/* Ample even under emulation. */
#define TIMEOUT_SECONDS 120

struct trial {
    int channel; /* to the target */
    bool has_seen_block;
    char *first_gap;
};

/* Waits for a byte, allocates, and answers. It ends with its parent. */
static G_NORETURN void run_target(int channel)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    prctl(PR_SET_NAME, "a test child", 0, 0, 0);
    /* File capabilities on memtrace would have cleared this, unlike in a user's program. */
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    char byte = 0;
    if (send(channel, &byte, 1, MSG_NOSIGNAL) != 1 || read(channel, &byte, 1) != 1)
        _exit(EXIT_FAILURE);
    void *volatile block = malloc(BLOCK_SIZE);
    free(block);
    _exit(send(channel, &byte, 1, MSG_NOSIGNAL) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void on_record(void *state, const struct record *record)
{
    struct trial *trial = state;
    if (record->kind == RECORD_ALLOCATION && record->allocation.size == BLOCK_SIZE)
        trial->has_seen_block = true;
    if (record->kind == RECORD_NOTE && record->note.kind != NOTE_REMARK && !trial->first_gap)
        trial->first_gap = g_strdup(record->note.text);
}

static void on_begun(void *state)
{
    const struct trial *trial = state;
    send(trial->channel, "", 1, MSG_NOSIGNAL);
}

static bool until_the_target_ends(G_GNUC_UNUSED void *state)
{
    return true;
}

static void ignore(G_GNUC_UNUSED void *state)
{
}

static bool record_target(const char *engine, pid_t target, struct trial *trial, GError **error)
{
    OWNED(option_parser) *parser = option_parser_new("doctor", COLLECT_OPERANDS, "");
    OWNED(collect_command) *command = collect_command_new(parser, false);
    g_autofree char *pid = g_strdup_printf("%d", target);
    char *argv[] = {"doctor", "--engine", (char *)engine, "-p", pid, NULL};
    if (!collect_command_parse(command, parser, argv, error))
        return false;
    const struct live_consumer consumer = {
        .tap = {.record = on_record, .state = trial},
        .begun = on_begun,
        .wants_more = until_the_target_ends,
        .ended = ignore,
        .state = trial,
    };
    struct collect_options *options = collect_command_options(command);
    options->takes_snapshots = false;
    options->live_consumer = &consumer;
    struct collect_result result;
    return collect_run(options, &result, error);
}

static bool try_engine(const char *engine, GError **error)
{
    int ends[2];
    pid_t target = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
    if (target < 0)
        return failure_errno(error, "cannot start a process");
    if (target == 0) {
        close(ends[0]);
        run_target(ends[1]);
    }
    close(ends[1]);
    OWNED_FD channel = ends[0];
    char byte;
    if (read(channel, &byte, 1) != 1)
        return failure(error, "its process did not start");

    struct trial trial = {.channel = channel};
    bool is_recorded = record_target(engine, target, &trial, error);
    g_autofree char *gap = trial.first_gap;
    if (!is_recorded)
        return false;
    if (recv(channel, &byte, 1, MSG_DONTWAIT) != 1)
        return failure(error, "its process died in malloc or free");
    return trial.has_seen_block || failure(error, "a malloc of %d bytes was not seen%s%s",
                                           BLOCK_SIZE, gap ? ". " : "", gap ?: "");
}

/* In a process of its own, since a recording takes over the signals and the standard streams. */
static G_NORETURN void run_collector(const char *engine, int channel)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    log_divert(g_async_queue_new());
    g_autoptr(GError) error = NULL;
    if (try_engine(engine, &error))
        _exit(EXIT_SUCCESS);
    send(channel, error->message, strlen(error->message), MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

static bool await_collector(pid_t collector, int channel, GError **error)
{
    char cause[1024] = "";
    bool is_late = poll(&(struct pollfd){channel, POLLIN, 0}, 1, TIMEOUT_SECONDS * 1000) == 0;
    if (is_late)
        kill(collector, SIGKILL);
    int status = 0;
    waitpid(collector, &status, 0);
    if (is_late)
        return failure(error, "it did not end in %d seconds", TIMEOUT_SECONDS);
    if (recv(channel, cause, sizeof cause - 1, MSG_DONTWAIT) > 0)
        return failure(error, "%s", cause);
    if (WIFSIGNALED(status))
        return failure(error, "memtrace was killed: %s", g_strsignal(WTERMSIG(status)));
    return !status || failure(error, "memtrace exited with status %d", WEXITSTATUS(status));
}

bool trial_recording_run(const char *engine, GError **error)
{
    /* If it were ignored, as a parent may leave it, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    fflush(stdout);
    int ends[2];
    pid_t collector = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
    if (collector < 0)
        return failure_errno(error, "cannot start a process");
    if (collector == 0)
        run_collector(engine, ends[1]);
    close(ends[1]);
    OWNED_FD channel = ends[0];
    if (await_collector(collector, channel, error))
        return true;
    g_prefix_error(error, "a trial recording failed: ");
    return false;
}
