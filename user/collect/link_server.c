#include "collect/link_server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "session/link.h"

#define RETRY_PAUSE_US 100000

struct link_server {
    struct recording *recording;
    char *session;
    int file; /* the writer's */
    int listener, stop_fd;
    GThread *thread;
};

static void flush(const struct link_server *server, int connection)
{
    recording_catch_up(server->recording);
    recording_await_names(server->recording);
    recording_flush(server->recording);
    if (!recording_status(server->recording).has_failed)
        send(connection, "", 1, MSG_NOSIGNAL);
}

/* The program cannot start that process itself, as it would be traced. */
static void hand_over(const struct link_server *server, int connection)
{
    const char *argv[] = {"/proc/self/exe", "memtrace", "windows", server->session, NULL};
    g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                           G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD |
                               G_SPAWN_STDERR_TO_DEV_NULL,
                           NULL, NULL, NULL, connection, connection, -1, NULL);
}

/* False once the server is to stop. */
static bool await_input(const struct link_server *server, int fd, int milliseconds)
{
    struct pollfd waits[] = {{server->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
    poll(waits, G_N_ELEMENTS(waits), milliseconds);
    return !waits[0].revents;
}

static void serve(const struct link_server *server, int connection)
{
    char request;
    if (!session_link_trusts(connection, server->file) || !await_input(server, connection, 10000) ||
        recv(connection, &request, 1, MSG_DONTWAIT) != 1)
        return;
    if (request == LINK_FLUSH)
        flush(server, connection);
    else if (request == LINK_WINDOWS)
        hand_over(server, connection);
}

static void *run(void *state)
{
    const struct link_server *server = state;
    while (await_input(server, server->listener, -1)) {
        OWNED_FD connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0)
            serve(server, connection);
        else if (errno != EAGAIN)
            g_usleep(RETRY_PAUSE_US);
    }
    return NULL;
}

struct link_server *link_server_start(struct recording *recording,
                                      const struct session_writer *writer)
{
    if (!session_writer_path(writer))
        return NULL;
    struct link_server *server = g_new(struct link_server, 1);
    *server = (struct link_server){
        .recording = recording,
        .session = g_canonicalize_filename(session_writer_path(writer), NULL),
        .file = session_writer_file(writer),
        .listener = session_link_listen(session_writer_file(writer)),
        .stop_fd = eventfd(0, EFD_CLOEXEC),
    };
    if (server->listener >= 0 && server->stop_fd >= 0)
        server->thread = g_thread_try_new("link", run, server, NULL);
    if (!server->thread)
        g_clear_pointer(&server, link_server_free);
    return server;
}

void link_server_stop(struct link_server *server)
{
    if (!server || !server->thread)
        return;
    eventfd_write(server->stop_fd, 1);
    g_thread_join(g_steal_pointer(&server->thread));
}

void link_server_free(struct link_server *server)
{
    link_server_stop(server);
    close_fd(&server->listener);
    close_fd(&server->stop_fd);
    g_free(server->session);
    g_free(server);
}
