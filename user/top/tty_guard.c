#include "top/tty_guard.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/sudo_user.h"
#include "base/units.h"

#define MAX_HELD (4 * MIB)
#define MAX_LINE 1024
/* More than a pseudo-terminal holds, so a flush ends even if the program never stops writing. */
#define MAX_FLUSHED (256 * KIB)

static const int IGNORED_SIGNALS[] = {SIGINT,  SIGQUIT, SIGTERM, SIGHUP,  SIGPIPE,
                                      SIGTSTP, SIGTTOU, SIGTTIN, SIGUSR1, SIGUSR2};

/* Memory that both processes have. */
struct shared {
    atomic_bool view_is_up;
    _Atomic uint64_t written;
    char ring[MAX_HELD];
};

struct tty_guard {
    struct shared *shared;
    int channel; /* a byte asks for a flush, and a byte answers */

    /* The process's own. */
    int terminal, output;
    struct termios modes;
    const char *leave;
    bool is_holding;
};

static void put(const struct tty_guard *guard, const char *bytes, size_t size)
{
    for (ssize_t count; size && (count = write(guard->terminal, bytes, size)) > 0; size -= count)
        bytes += count;
}

/* Returns the bytes taken. */
static size_t take_output(struct tty_guard *guard)
{
    struct shared *shared = guard->shared;
    size_t at = guard->is_holding ? shared->written % MAX_HELD : 0;
    ssize_t count = read(guard->output, shared->ring + at, MAX_HELD - at);
    if (count <= 0) {
        if (!count || errno != EAGAIN)
            close_fd(&guard->output);
        return 0;
    }
    if (guard->is_holding)
        shared->written += count;
    else
        put(guard, shared->ring, count);
    return count;
}

static void flush(struct tty_guard *guard)
{
    const struct shared *shared = guard->shared;
    size_t at = shared->written % MAX_HELD;
    if (guard->is_holding && shared->written > MAX_HELD)
        dprintf(guard->terminal,
                "memtrace: warning: the first %s of the program's output were dropped; redirect "
                "it to a file to keep it all\n",
                SIZE_TEXT(shared->written - MAX_HELD));
    if (guard->is_holding && shared->written >= MAX_HELD)
        put(guard, shared->ring + at, MAX_HELD - at);
    if (guard->is_holding)
        put(guard, shared->ring, at);
    guard->is_holding = false;
    for (size_t total = 0, count; total < MAX_FLUSHED && (count = take_output(guard));)
        total += count;
}

static void restore_terminal(const struct tty_guard *guard)
{
    /* A shell may have set modes of its own by now. Only the view's lack Ctrl-Z. */
    struct termios now;
    if (tcgetattr(guard->terminal, &now) == 0 && now.c_cc[VSUSP] == _POSIX_VDISABLE)
        tcsetattr(guard->terminal, TCSANOW, &guard->modes);
    put(guard, guard->leave, strlen(guard->leave));
}

static void answer(struct tty_guard *guard)
{
    char request;
    bool is_alive = read(guard->channel, &request, 1) == 1;
    if (!is_alive && guard->shared->view_is_up)
        restore_terminal(guard);
    flush(guard);
    if (!is_alive || write(guard->channel, &request, 1) != 1)
        close_fd(&guard->channel);
}

static G_NORETURN void run_guard(struct tty_guard *guard)
{
    prctl(PR_SET_NAME, "top-terminal");
    for (size_t i = 0; i < G_N_ELEMENTS(IGNORED_SIGNALS); i++)
        signal(IGNORED_SIGNALS[i], SIG_IGN);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    while (guard->channel >= 0 || guard->output >= 0) {
        struct pollfd waits[] = {{guard->channel, POLLIN, 0}, {guard->output, POLLIN, 0}};
        poll(waits, G_N_ELEMENTS(waits), -1);
        if (waits[1].revents)
            take_output(guard);
        if (waits[0].revents)
            answer(guard);
    }
    _exit(EXIT_SUCCESS);
}

/* Not a pipe: the program is to buffer and colour its output as it does for any terminal. */
static bool open_output(struct tty_guard *guard, int *program_terminal)
{
    struct winsize size = {0};
    ioctl(guard->terminal, TIOCGWINSZ, &size);
    struct termios modes = guard->modes;
    modes.c_oflag &= ~OPOST; /* the real terminal does that */
    sudo_user_files_begin();
    bool opened = openpty(&guard->output, program_terminal, NULL, &modes, &size) == 0;
    sudo_user_files_end();
    return opened && fcntl(*program_terminal, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(guard->output, F_SETFL, O_NONBLOCK) == 0;
}

/* Through a second fork, as the supervisor takes each child of memtrace for its own. */
static bool spawn(struct tty_guard *guard, int program_terminal)
{
    int ends[2], status = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        close_fd(&program_terminal);
        guard->channel = ends[1];
        pid_t grandchild = fork();
        if (grandchild == 0)
            run_guard(guard);
        _exit(grandchild < 0 ? errno : 0);
    }
    guard->channel = ends[0];
    close_fd(&ends[1]);
    if (child < 0)
        return false;
    waitpid(child, &status, 0); /* which fails where SIGCHLD is ignored */
    errno = WEXITSTATUS(status);
    return !errno;
}

struct tty_guard *tty_guard_start(int terminal, const char *leave, bool for_program,
                                  int *program_terminal, GError **error)
{
    struct tty_guard guard = {
        .shared = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
        .terminal = terminal,
        .output = -1,
        .leave = leave,
        .is_holding = true,
    };
    *program_terminal = -1;
    bool started = guard.shared != MAP_FAILED && tcgetattr(terminal, &guard.modes) == 0 &&
                   (!for_program || open_output(&guard, program_terminal)) &&
                   spawn(&guard, *program_terminal);
    if (!started)
        error_set_errno(error, "cannot prepare the terminal (--batch needs none)");
    close_fd(&guard.output);
    return started ? g_memdup2(&guard, sizeof guard) : NULL;
}

void tty_guard_note_view(struct tty_guard *guard, bool is_up)
{
    guard->shared->view_is_up = is_up;
}

char *tty_guard_last_line(const struct tty_guard *guard)
{
    const char *ring = guard->shared->ring;
    uint64_t end = guard->shared->written, limit = end - MIN(end, MAX_LINE);
    while (end > limit && g_ascii_isspace(ring[(end - 1) % MAX_HELD]))
        end--;
    uint64_t start = end;
    while (start > limit && !strchr("\r\n", ring[(start - 1) % MAX_HELD]))
        start--;
    g_autoptr(GString) line = g_string_new(NULL);
    for (; start < end; start++)
        g_string_append_c(line, ring[start % MAX_HELD]);
    g_autoptr(GRegex) colours = g_regex_new("\\e\\[[0-9;]*[mK]", G_REGEX_RAW, 0, NULL);
    return line->len ? g_regex_replace_literal(colours, line->str, -1, 0, "", 0, NULL) : NULL;
}

void tty_guard_flush(struct tty_guard *guard)
{
    char byte = 0;
    if (send(guard->channel, &byte, 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(guard->channel, &byte, 1, 0));
}

void tty_guard_free(struct tty_guard *guard)
{
    tty_guard_flush(guard);
    close(guard->channel);
    munmap(guard->shared, sizeof(struct shared));
    g_free(guard);
}
