#include "session/link.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"

#define BACKLOG 128
/* Naming the frames of a large library takes seconds. */
#define FLUSH_TIMEOUT_SECONDS 30

/* Returns its length. */
static socklen_t make_address(int file, struct sockaddr_un *address)
{
    struct stat status = {0};
    fstat(file, &status);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           g_snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                      "memtrace-session-%ju-%ju", (uintmax_t)status.st_dev,
                      (uintmax_t)status.st_ino);
}

int session_link_listen(int file)
{
    struct sockaddr_un address;
    socklen_t length = make_address(file, &address);
    OWNED_FD listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, BACKLOG) != 0)
        return -1;
    return g_steal_fd(&listener);
}

bool session_link_trusts(int connection, int file)
{
    struct ucred peer;
    struct stat status;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           fstat(file, &status) == 0 &&
           (peer.uid == status.st_uid || peer.uid == 0 || peer.uid == geteuid());
}

bool session_link_flush(int file)
{
    struct sockaddr_un address;
    socklen_t length = make_address(file, &address);
    OWNED_FD connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return false;
    struct timeval timeout = {.tv_sec = FLUSH_TIMEOUT_SECONDS};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    char byte = LINK_FLUSH;
    return connect(connection, (struct sockaddr *)&address, length) == 0 &&
           session_link_trusts(connection, file) && send(connection, &byte, 1, MSG_NOSIGNAL) == 1 &&
           TEMP_FAILURE_RETRY(recv(connection, &byte, 1, 0)) == 1;
}
