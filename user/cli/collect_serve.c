/*
 * `memtrace collect-serve SESSION`, which the collector runs for --listen. Standard input is the
 * listening socket. Standard output is a socket to the collector: it gets one message, which is
 * empty once requests are answered or else an error, and its closing ends this process.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/sudo_user.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "serve/endpoints.h"

#define LISTENER STDIN_FILENO
#define CONTROL STDOUT_FILENO
#define FOLLOW_PERIOD_US G_USEC_PER_SEC

/* The terminal's signals are the program's. If memory runs out, this process is to go first. */
static void stand_apart(void)
{
    setsid();
    prctl(PR_SET_NAME, "memtrace-serve");
    g_autoptr(FILE) score = fopen("/proc/self/oom_score_adj", "we");
    if (score)
        fputs("1000", score);
}

static bool drop_privileges(GError **error)
{
    const struct sudo_user *user = sudo_user_get();
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if ((user && (setgroups(user->group_count, user->groups) != 0 || setgid(user->gid) != 0 ||
                  setuid(user->uid) != 0)) ||
        syscall(SYS_capset, &header, none) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return failure_errno(error, "the server cannot drop its privileges");
    return true;
}

static void *exit_with_collector(G_GNUC_UNUSED void *unused)
{
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){CONTROL, POLLIN, 0}, 1, -1));
    _exit(EXIT_SUCCESS);
}

static struct tail *start(const char *session, GError **error)
{
    stand_apart();
    /* The folders above the session may be closed to an unprivileged process. */
    if (chdir(session) != 0) {
        error_set_errno(error, "cannot open the session %s", session);
        return NULL;
    }
    if (!drop_privileges(error) || !g_thread_try_new("exit", exit_with_collector, NULL, error))
        return NULL;
    struct tail *tail = tail_open(".", error);
    return tail && endpoints_serve(LISTENER, tail, error) ? tail : NULL;
}

int collect_serve_main(char **argv)
{
    int is_listening = 0;
    getsockopt(LISTENER, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof(int)});
    if (!argv[1] || !is_listening) {
        log_error(
            "'memtrace collect-serve' is for the collector alone; use 'memtrace collect --listen'");
        return EXIT_BAD_INPUT;
    }
    g_autoptr(GError) error = NULL;
    struct tail *tail = start(argv[1], &error);
    const char *message = tail ? "" : error->message;
    send(CONTROL, message, strlen(message) + 1, MSG_NOSIGNAL);
    if (!tail)
        return EXIT_BAD_INPUT;
    while (tail_advance(tail, &error))
        g_usleep(FOLLOW_PERIOD_US);
    log_error("--listen: %s", error->message);
    return EXIT_BAD_INPUT;
}
