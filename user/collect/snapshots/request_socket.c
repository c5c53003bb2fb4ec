#include "collect/snapshots/request_socket.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "process/procfs.h"

#define BACKLOG 8
/* An answer's first byte. */
#define HAS_SUCCEEDED '+'
#define HAS_FAILED '-'

/* Returns its length. The start time tells apart the processes that have had one PID. */
static socklen_t make_address(pid_t pid, struct sockaddr_un *address)
{
    struct process_stat stat = {0};
    procfs_stat(pid, &stat);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           g_snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                      "memtrace-snapshot-%d-%" PRIu64, pid, stat.start_time);
}

static uid_t peer_user(int connection)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

int request_socket_listen(pid_t pid)
{
    struct sockaddr_un address;
    socklen_t length = make_address(pid, &address);
    OWNED_FD listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, BACKLOG) != 0)
        return -1;
    return g_steal_fd(&listener);
}

int request_socket_accept(int listener)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0 || peer_user(connection) == geteuid() || peer_user(connection) == 0)
        return connection;
    request_socket_answer(connection, NULL,
                          "another user's memtrace is recording it; ask as that user or as root");
    return -1;
}

void request_socket_answer(int connection, const char *session, const char *failure)
{
    g_autofree char *text =
        g_strdup_printf("%c%s", failure ? HAS_FAILED : HAS_SUCCEEDED, failure ?: session);
    send(connection, text, strlen(text), MSG_NOSIGNAL);
    close(connection);
}

/* Anyone can take an abstract name, but only these users could be recording the process. */
static bool may_record(uid_t user, pid_t pid)
{
    return user == geteuid() || user == 0 || user == procfs_status_field(pid, "Uid", 10);
}

bool request_socket_ask(pid_t pid, struct request_answer *answer, GError **error)
{
    *answer = (struct request_answer){0};
    struct sockaddr_un address;
    socklen_t length = make_address(pid, &address);
    OWNED_FD connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    /* For connect(), which would otherwise wait for ever at a full backlog. */
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2},
               sizeof(struct timeval));
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, length) != 0 ||
        !may_record(peer_user(connection), pid))
        return true;
    char text[PATH_MAX + 2] = "";
    if (recv(connection, text, sizeof text - 1, 0) <= 0)
        return true;
    if (text[0] != HAS_SUCCEEDED)
        return failure(error, "no snapshot of process %d was taken: %s", pid, text + 1);
    *answer = (struct request_answer){g_strdup(text + 1), peer_user(connection) == geteuid()};
    return true;
}
