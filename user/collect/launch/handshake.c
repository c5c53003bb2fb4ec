#include "collect/launch/handshake.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool handshake_begin(struct launch *launch, GError **error)
{
    /* A program that waits for all of its children would wait for ever. */
    pid_t child = fork();
    if (child < 0)
        return failure_errno(error, "cannot start a process");
    if (child)
        _exit(EXIT_SUCCESS);

    g_autofree char *pid = g_strdup_printf("%d", getpid());
    if (send(STDIN_FILENO, pid, strlen(pid) + 1, MSG_NOSIGNAL) < 0)
        return failure_errno(error, "--handshake is for memtrace.start() alone");
    launch->channel = dup(STDIN_FILENO);
    /* Never closed, so that the program also waits for the report. */
    return dup(STDIN_FILENO) >= 0 || failure_errno(error, "cannot keep the program's socket");
}

bool handshake_await_program(const struct launch *launch, GError **error)
{
    char answer;
    launch_release(launch);
    return recv(launch->channel, &answer, 1, 0) == 1 ||
           failure(error, "the program gave up before recording began");
}

void handshake_confirm(const struct launch *launch)
{
    send(launch->channel, "", 1, MSG_NOSIGNAL);
}
