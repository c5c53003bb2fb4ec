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

#define MOST_HELD (4 * MIB)
#define LONGEST_LINE 1024
/* More than a pseudo-terminal holds, so a flush ends even if the program never stops writing. */
#define MOST_FLUSHED (256 * KIB)

static const int IGNORED_SIGNALS[] = {SIGINT,  SIGQUIT, SIGTERM, SIGHUP,  SIGPIPE,
                                      SIGTSTP, SIGTTOU, SIGTTIN, SIGUSR1, SIGUSR2};

/* Memory that both processes have. */
struct shared {
    atomic_bool view_is_up;
    _Atomic uint64_t written;
    char ring[MOST_HELD];
};

struct keeper {
    struct shared *shared;
    int channel; /* a byte asks for a flush, and a byte answers */

    /* The process's own. */
    int terminal, output;
    struct termios modes;
    const char *leave;
    bool is_holding;
};

static void put(const struct keeper *keeper, const char *bytes, size_t size)
{
    for (ssize_t count; size && (count = write(keeper->terminal, bytes, size)) > 0; size -= count)
        bytes += count;
}

/* Returns the bytes taken. */
static size_t take_output(struct keeper *keeper)
{
    struct shared *shared = keeper->shared;
    size_t at = keeper->is_holding ? shared->written % MOST_HELD : 0;
    ssize_t count = read(keeper->output, shared->ring + at, MOST_HELD - at);
    if (count <= 0) {
        if (!count || errno != EAGAIN)
            close_fd(&keeper->output);
        return 0;
    }
    if (keeper->is_holding)
        shared->written += count;
    else
        put(keeper, shared->ring, count);
    return count;
}

static void flush(struct keeper *keeper)
{
    const struct shared *shared = keeper->shared;
    size_t at = shared->written % MOST_HELD;
    if (keeper->is_holding && shared->written > MOST_HELD)
        dprintf(keeper->terminal,
                "memtrace: warning: the first %s of the program's output were dropped; redirect "
                "it to a file to keep it all\n",
                SIZE_TEXT(shared->written - MOST_HELD));
    if (keeper->is_holding && shared->written >= MOST_HELD)
        put(keeper, shared->ring + at, MOST_HELD - at);
    if (keeper->is_holding)
        put(keeper, shared->ring, at);
    keeper->is_holding = false;
    for (size_t total = 0, count; total < MOST_FLUSHED && (count = take_output(keeper));)
        total += count;
}

static void restore_terminal(const struct keeper *keeper)
{
    /* A shell may have set modes of its own by now. Only the view's lack Ctrl-Z. */
    struct termios now;
    if (tcgetattr(keeper->terminal, &now) == 0 && now.c_cc[VSUSP] == _POSIX_VDISABLE)
        tcsetattr(keeper->terminal, TCSANOW, &keeper->modes);
    put(keeper, keeper->leave, strlen(keeper->leave));
}

static void answer(struct keeper *keeper)
{
    char request;
    bool is_alive = read(keeper->channel, &request, 1) == 1;
    if (!is_alive && keeper->shared->view_is_up)
        restore_terminal(keeper);
    flush(keeper);
    if (!is_alive || write(keeper->channel, &request, 1) != 1)
        close_fd(&keeper->channel);
}

static G_NORETURN void keep(struct keeper *keeper)
{
    prctl(PR_SET_NAME, "top-terminal");
    for (size_t i = 0; i < G_N_ELEMENTS(IGNORED_SIGNALS); i++)
        signal(IGNORED_SIGNALS[i], SIG_IGN);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    while (keeper->channel >= 0 || keeper->output >= 0) {
        struct pollfd waits[] = {{keeper->channel, POLLIN, 0}, {keeper->output, POLLIN, 0}};
        poll(waits, G_N_ELEMENTS(waits), -1);
        if (waits[1].revents)
            take_output(keeper);
        if (waits[0].revents)
            answer(keeper);
    }
    _exit(EXIT_SUCCESS);
}

/* Not a pipe: the program is to buffer and colour its output as it does for any terminal. */
static bool open_output(struct keeper *keeper, int *program_terminal)
{
    struct winsize size = {0};
    ioctl(keeper->terminal, TIOCGWINSZ, &size);
    struct termios modes = keeper->modes;
    modes.c_oflag &= ~OPOST; /* the real terminal does that */
    invoker_files_begin();
    bool opened = openpty(&keeper->output, program_terminal, NULL, &modes, &size) == 0;
    invoker_files_end();
    return opened && fcntl(*program_terminal, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(keeper->output, F_SETFL, O_NONBLOCK) == 0;
}

/* Through a second fork, as the supervisor takes each child of memtrace for its own. */
static bool spawn(struct keeper *keeper, int program_terminal)
{
    int ends[2], status = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        close_fd(&program_terminal);
        keeper->channel = ends[1];
        pid_t grandchild = fork();
        if (grandchild == 0)
            keep(keeper);
        _exit(grandchild < 0 ? errno : 0);
    }
    keeper->channel = ends[0];
    close_fd(&ends[1]);
    if (child < 0)
        return false;
    waitpid(child, &status, 0); /* which fails where SIGCHLD is ignored */
    errno = WEXITSTATUS(status);
    return !errno;
}

struct keeper *keeper_start(int terminal, const char *leave, bool for_program,
                            int *program_terminal, GError **error)
{
    struct keeper keeper = {
        .shared = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0),
        .terminal = terminal,
        .output = -1,
        .leave = leave,
        .is_holding = true,
    };
    *program_terminal = -1;
    bool started = keeper.shared != MAP_FAILED && tcgetattr(terminal, &keeper.modes) == 0 &&
                   (!for_program || open_output(&keeper, program_terminal)) &&
                   spawn(&keeper, *program_terminal);
    if (!started)
        error_set_errno(error, "cannot prepare the terminal (--batch needs none)");
    close_fd(&keeper.output);
    return started ? g_memdup2(&keeper, sizeof keeper) : NULL;
}

void keeper_note_view(struct keeper *keeper, bool is_up)
{
    keeper->shared->view_is_up = is_up;
}

char *keeper_last_line(const struct keeper *keeper)
{
    const char *ring = keeper->shared->ring;
    uint64_t end = keeper->shared->written, limit = end - MIN(end, LONGEST_LINE);
    while (end > limit && g_ascii_isspace(ring[(end - 1) % MOST_HELD]))
        end--;
    uint64_t start = end;
    while (start > limit && !strchr("\r\n", ring[(start - 1) % MOST_HELD]))
        start--;
    g_autoptr(GString) line = g_string_new(NULL);
    for (; start < end; start++)
        g_string_append_c(line, ring[start % MOST_HELD]);
    g_autoptr(GRegex) colours = g_regex_new("\\e\\[[0-9;]*[mK]", G_REGEX_RAW, 0, NULL);
    return line->len ? g_regex_replace_literal(colours, line->str, -1, 0, "", 0, NULL) : NULL;
}

void keeper_flush(struct keeper *keeper)
{
    char byte = 0;
    if (send(keeper->channel, &byte, 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(keeper->channel, &byte, 1, 0));
}

void keeper_free(struct keeper *keeper)
{
    keeper_flush(keeper);
    close(keeper->channel);
    munmap(keeper->shared, sizeof(struct shared));
    g_free(keeper);
}
