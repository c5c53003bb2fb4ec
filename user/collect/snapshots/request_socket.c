#include "collect/snapshots/request_socket.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/sudo_user.h"
#include "process/procfs.h"

#define BACKLOG 8
/* The request follows its connection at once. */
#define REQUEST_TIMEOUT_MS 1000
/* A request's first byte. */
#define IS_NAMED '+'
#define IS_UNNAMED '-'
/* An answer's first byte. The cause of the failure follows, or the name, a NUL and the session. */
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

static bool is_own_user(uid_t user)
{
    return user == geteuid() || user == 0 || (sudo_user_get() && user == sudo_user_get()->uid);
}

int request_socket_accept(int listener, char **name)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection < 0)
        return -1;
    if (!is_own_user(peer_user(connection))) {
        g_autofree char *refusal = g_strdup_printf(
            "another user's memtrace is recording it; only that user (uid %u) and root may ask",
            sudo_user_get() ? sudo_user_get()->uid : geteuid());
        request_socket_answer(connection, NULL, NULL, refusal);
        return -1;
    }
    char text[1 + MAX_SNAPSHOT_NAME + 1] = "";
    poll(&(struct pollfd){connection, POLLIN, 0}, 1, REQUEST_TIMEOUT_MS);
    if (recv(connection, text, sizeof text - 1, 0) <= 0) {
        request_socket_answer(connection, NULL, NULL, "the request came too late; try again");
        return -1;
    }
    *name = text[0] == IS_NAMED ? g_strdup(text + 1) : NULL;
    return connection;
}

void request_socket_answer(int connection, const char *session, const char *name,
                           const char *failure)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%c%s", failure ? HAS_FAILED : HAS_SUCCEEDED, failure ?: name ?: "");
    g_string_append(g_string_append_c(text, '\0'), failure ? "" : session);
    send(connection, text->str, text->len, MSG_NOSIGNAL);
    close(connection);
}

/* Anyone can take an abstract name, but only these users could be recording the process. */
static bool may_record(uid_t user, pid_t pid)
{
    return is_own_user(user) || user == procfs_status_field(pid, "Uid", 10);
}

bool request_socket_ask(pid_t pid, const char *name, struct request_answer *answer, GError **error)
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
    g_autofree char *request = g_strdup_printf("%c%s", name ? IS_NAMED : IS_UNNAMED, name ?: "");
    send(connection, request, strlen(request), MSG_NOSIGNAL);
    char text[MAX_SNAPSHOT_NAME + PATH_MAX + 4] = "";
    ssize_t length_read;
    /* A refusal leaves the request unread, and the kernel reports that before the answer. */
    do
        length_read = recv(connection, text, sizeof text - 2, 0);
    while (length_read < 0 && errno == ECONNRESET);
    if (length_read <= 0)
        return true;
    if (text[0] != HAS_SUCCEEDED)
        return failure(error, "no snapshot of process %d was taken: %s", pid, text + 1);
    answer->session = g_strdup(text + strlen(text) + 1);
    g_strlcpy(answer->name, text + 1, sizeof answer->name);
    answer->is_own = is_own_user(peer_user(connection));
    return true;
}
