#include "collect/http_process.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"

#define BACKLOG 128
#define STOP_TIMEOUT_MS 1000

struct http_process {
    pid_t pid;
    int control; /* -1 once it has ended */
};

static char *format_address(const char *host, const char *port)
{
    return strchr(host, ':') ? g_strdup_printf("[%s]:%s", host, port)
                             : g_strdup_printf("%s:%s", host, port);
}

static int listen_at(const struct addrinfo *place)
{
    OWNED_FD listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* A restart must not wait for the last run's connections to time out. */
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, place->ai_addr, place->ai_addrlen) != 0 || listen(listener, BACKLOG) != 0)
        return -1;
    return g_steal_fd(&listener);
}

static int open_listener(const struct listen_address *address, GError **error)
{
    g_autofree char *port = g_strdup_printf("%u", address->port);
    struct addrinfo *places;
    int problem =
        getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (problem) {
        error_set(error, 0, "cannot find the host '%s': %s", address->host, gai_strerror(problem));
        return -1;
    }
    int listener = -1, code = 0;
    for (const struct addrinfo *place = places; place && listener < 0 && code != EADDRINUSE;
         place = place->ai_next) {
        listener = listen_at(place);
        code = errno;
    }
    freeaddrinfo(places);
    g_autofree char *name = format_address(address->host, port);
    if (listener < 0)
        error_set(error, 0, "cannot listen on %s: %s; %s", name, g_strerror(code),
                  code == EADDRINUSE || code == EACCES ? "choose another port, or 0 for a free one"
                                                       : "name an address of this machine");
    return listener;
}

static void log_address(int listener)
{
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listener, (struct sockaddr *)&bound, &length);
    getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    g_autofree char *name = format_address(host, port);
    log_info("serving http://%s/metrics and /debug/pprof/heap", name);
}

static bool spawn(struct http_process *process, int listener, const char *session, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return failure_errno(error, "cannot start the server");
    process->control = ends[0];
    OWNED_FD other_end = ends[1];
    const char *argv[] = {"/proc/self/exe", "memtrace", "collect-serve", session, NULL};
    return g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                                  G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                  NULL, &process->pid, listener, other_end, -1, error);
}

static bool await_start(const struct http_process *process, GError **error)
{
    char problem[1024] = "";
    if (TEMP_FAILURE_RETRY(recv(process->control, problem, sizeof problem - 1, 0)) <= 0)
        return failure(error, "the server ended as it started");
    return !*problem || failure(error, "%s", problem);
}

struct http_process *http_process_start(const struct listen_address *address, const char *session,
                                        GError **error)
{
    struct http_process *process = g_new(struct http_process, 1);
    *process = (struct http_process){.control = -1};
    OWNED_FD listener = open_listener(address, error);
    if (listener < 0 || !spawn(process, listener, session, error) || !await_start(process, error)) {
        g_prefix_error(error, "--listen: ");
        http_process_stop(process);
        return NULL;
    }
    log_address(listener);
    return process;
}

static bool reap(struct http_process *process, int milliseconds)
{
    if (process->control < 0 ||
        poll(&(struct pollfd){process->control, POLLIN, 0}, 1, milliseconds) != 1)
        return false;
    close_fd(&process->control);
    waitpid(process->pid, NULL, 0); /* which fails if the supervisor came first */
    return true;
}

void http_process_check(struct http_process *process)
{
    if (process && reap(process, 0))
        log_warning("the server of --listen has ended or was killed; recording goes on");
}

void http_process_stop(struct http_process *process)
{
    if (process->pid && process->control >= 0) {
        shutdown(process->control, SHUT_WR);
        reap(process, STOP_TIMEOUT_MS);
    }
    close_fd(&process->control);
    g_free(process);
}
