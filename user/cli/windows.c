/*
 * `memtrace windows SESSION`, which the collector runs for each Python process that asks for
 * findings. Its standard streams are a socket to the package's _window.py. A request is a line:
 *
 *   open N              window N begins now
 *   seal N              what is allocated from now on is not part of it
 *   snapshot N          find what holds its blocks
 *   report N            close it, and give its findings
 *   report-no-imports N the same, without what loading code took
 *   close N
 *
 * An answer is a JSON object and a NUL. Its STATUS has either "Error", or "Paused" and "Live
 * Bytes".
 */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/name_set.h"
#include "base/sudo_user.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "collect/snapshots/request_socket.h"
#include "output/tables/json.h"
#include "windows/follower.h"
#include "windows/window_report.h"

#define MAX_REQUEST 64

enum verb {
    VERB_OPEN,
    VERB_SEAL,
    VERB_SNAPSHOT,
    VERB_REPORT,
    VERB_REPORT_NO_IMPORTS,
    VERB_CLOSE,
};

static const char *const VERBS[] = {"open",  "seal", "snapshot", "report", "report-no-imports",
                                    "close", NULL};

static bool parse_request(char *line, unsigned *verb, uint64_t *number, GError **error)
{
    g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", 2);
    if (g_strv_length(words) != 2)
        return failure(error, "a request needs a verb and a window's number");
    return name_parse(words[0], VERBS, verb, error) &&
           parse_count(words[1], 0, UINT32_MAX, number, error);
}

/* Without one, the findings only lack their holders. */
static void take_snapshot(struct followed_window *window, pid_t pid)
{
    struct request_answer answer;
    slice_admit_snapshots(window->slice);
    request_socket_ask(pid, NULL, &answer, NULL);
    g_free(answer.session);
}

static uint64_t most_live_bytes(const struct replay *replay)
{
    uint64_t most = 0;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        most = MAX(most, ledger->usage.live_bytes - ledger->heap_backing_bytes);
    }
    return most;
}

static struct table *add_status(GPtrArray *tables)
{
    return tables_append(tables, "STATUS", TABLE_FIELDS, NULL);
}

static bool serve(struct follower *follower, pid_t pid, char *line, GPtrArray *tables,
                  GError **error)
{
    unsigned verb;
    uint64_t number;
    if (!parse_request(line, &verb, &number, error) || !follower_catch_up(follower, error))
        return false;
    struct followed_window *window =
        (verb == VERB_OPEN ? follower_open(follower, number) : follower_find(follower, number));
    if (!window)
        return failure(error, "the recording of this window was interrupted");
    if (verb != VERB_OPEN)
        slice_seal(window->slice);
    if (verb == VERB_SNAPSHOT)
        take_snapshot(window, pid);

    struct table *status = add_status(tables);
    table_put_flag(table_field(status, "Paused"), verb == VERB_OPEN
                                                      ? follower_is_paused(follower)
                                                      : slice_was_paused(window->slice));
    table_put_number(table_field(status, "Live Bytes"), most_live_bytes(window->replay));
    if (verb == VERB_REPORT || verb == VERB_REPORT_NO_IMPORTS) {
        slice_finish(window->slice);
        analysis_finish(window->analysis);
        window_report(window->analysis, verb == VERB_REPORT_NO_IMPORTS, tables);
    }
    if (verb >= VERB_REPORT)
        follower_close(follower, number);
    return true;
}

int windows_main(char **argv)
{
    struct ucred peer;
    if (!argv[1] ||
        getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0) {
        log_error("'memtrace windows' is for the Python package alone");
        return EXIT_BAD_INPUT;
    }
    OWNED(follower) *follower = NULL;
    for (char line[MAX_REQUEST]; fgets(line, sizeof line, stdin);) {
        g_autoptr(GPtrArray) tables = tables_new();
        g_autoptr(GError) error = NULL;
        if (!follower) {
            sudo_user_files_begin();
            follower = follower_new(argv[1], peer.pid, &error);
            sudo_user_files_end();
        }
        if (follower)
            serve(follower, peer.pid, line, tables, &error);
        if (error)
            table_put_text(table_field(add_status(tables), "Error"), error->message);
        json_write(stdout, tables);
        putchar('\0');
        fflush(stdout);
    }
    return 0;
}
