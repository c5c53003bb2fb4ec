#include "collect/launch/launch.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/sudo_user.h"

static bool become(const struct sudo_user *user)
{
    /* sudo has pointed these at root. */
    if (user->name) {
        setenv("HOME", user->home, true);
        setenv("USER", user->name, true);
        setenv("LOGNAME", user->name, true);
    }
    return setgroups(user->group_count, user->groups) == 0 && setgid(user->gid) == 0 &&
           setuid(user->uid) == 0;
}

/* The parent sends variables as strings that end in NUL, and then an empty one. */
static bool await_release(int channel)
{
    g_autoptr(GString) setting = g_string_new(NULL);
    for (char letter; read(channel, &letter, 1) == 1;) {
        if (letter) {
            g_string_append_c(setting, letter);
        } else if (setting->len) {
            putenv(g_strdup(setting->str));
            g_string_truncate(setting, 0);
        } else {
            return true;
        }
    }
    return false;
}

static G_NORETURN void run_child(const struct collect_options *options, int channel)
{
    if (!await_release(channel))
        _exit(EXIT_FAILURE);
    for (int fd = STDIN_FILENO; options->live_consumer && fd <= STDERR_FILENO; fd++)
        if (options->live_consumer->program_streams[fd] >= 0)
            dup2(options->live_consumer->program_streams[fd], fd);
    /* Under Yama, the gdb that the prompt starts may then attach. */
    if (options->debugger_ops)
        prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    const struct sudo_user *user = options->as_root ? NULL : sudo_user_get();
    if (!user || become(user))
        execvp(options->program[0], options->program);
    int code = errno;
    send(channel, &code, sizeof code, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

bool launch_prepare(const struct collect_options *options, struct launch *launch, GError **error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0 ||
        (launch->pid = fork()) < 0)
        return failure_errno(error, "cannot start a process");
    if (launch->pid == 0) {
        close(channel[0]);
        run_child(options, channel[1]);
    }
    close(channel[1]);
    launch->channel = channel[0];
    return true;
}

void launch_set_variable(const struct launch *launch, const char *name, const char *value)
{
    g_autofree char *setting = g_strconcat(name, "=", value, NULL);
    send(launch->channel, setting, strlen(setting) + 1, MSG_NOSIGNAL);
}

void launch_release(const struct launch *launch)
{
    send(launch->channel, "", 1, MSG_NOSIGNAL);
}

void launch_explain(const struct launch *launch, const char *program, GError **error)
{
    int code = 0;
    if (recv(launch->channel, &code, sizeof code, MSG_DONTWAIT) != sizeof code) {
        error_set(error, 0, "%s was killed before it could start", program);
        return;
    }
    const char *fix = "check that it is an executable file that this user may run";
    if (code == ENOENT && access(program, F_OK) == 0)
        fix = strchr(program, '/') ? "its interpreter or loader is missing"
                                   : "write ./ before a program in this folder";
    else if (code == ENOENT)
        fix = strchr(program, '/') ? "check the path" : "check the name and PATH";
    error_set(error, code, "cannot run %s: %s; %s", program, g_strerror(code), fix);
}

void launch_cancel(const struct launch *launch)
{
    kill(launch->pid, SIGKILL);
    /* If it is traced, it may stop once more on its way out. */
    for (int status; waitpid(launch->pid, &status, __WALL) > 0 && WIFSTOPPED(status);)
        ptrace(PTRACE_CONT, launch->pid, NULL, NULL);
}
