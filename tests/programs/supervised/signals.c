/* What a tracer that stays attached would change about signals. */
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

#include "../truth.h"

enum {
    TIMEOUT_MS = 200,
    GAP_US = 10000,
    FORKERS = 8,
};

static void ready(void)
{
    pause_at("ready");
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static SITE void work(void)
{
    MALLOC(5000);
}

/* The signals go on until the call returns, so it never does if each one starts it anew. */
static void under_ignored_signals(int (*times_out)(void))
{
    pid_t parent = getpid(), sender = fork();
    for (int round = 0; !sender && getppid() == parent; round++) {
        kill(parent, (int[]){SIGCHLD, SIGWINCH, SIGUSR2}[round % 3]);
        usleep(GAP_US);
    }
    if (!sender)
        _exit(0);
    long start = now_ms();
    MUST(times_out());
    MUST(now_ms() - start >= TIMEOUT_MS - 10);
    kill(sender, SIGKILL);
    waitpid(sender, NULL, 0);
}

static int epoll_times_out(void)
{
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, TIMEOUT_MS) == 0;
}

static int sigtimedwait_times_out(void)
{
    return sigtimedwait(&(sigset_t){0}, NULL, &(struct timespec){0, TIMEOUT_MS * 1000000L}) == -1 &&
           errno == EAGAIN;
}

static int recv_times_out(void)
{
    int ends[2];
    struct timeval timeout = {0, TIMEOUT_MS * 1000L};
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    return recv(ends[0], &(char){0}, 1, 0) == -1 && errno == EAGAIN;
}

static void timeouts(void)
{
    signal(SIGUSR2, SIG_IGN);
    under_ignored_signals(epoll_times_out);
    under_ignored_signals(sigtimedwait_times_out);
    under_ignored_signals(recv_times_out);
    work();
}

static void do_nothing(__attribute__((unused)) int number)
{
}

static void exit_at_once(void)
{
}

/* Says how many forks its children made while it took one signal. */
static void signal_among_forks(void)
{
    volatile long *shared =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, do_nothing);
    for (int i = 0; i < FORKERS; i++) {
        if (fork())
            continue;
        while (!shared[0] && __atomic_add_fetch(&shared[1], 1, __ATOMIC_RELAXED) < 2000)
            in_child(exit_at_once);
        _exit(0);
    }
    while (shared[1] < 50)
        usleep(1000);
    long before = shared[1];
    raise(SIGUSR1);
    say("forks %ld\n", shared[1] - before);
    shared[0] = 1;
    while (wait(NULL) > 0)
        continue;
}

static volatile sig_atomic_t terminations;

static void count_termination(__attribute__((unused)) int number)
{
    terminations++;
    if (write(STDOUT_FILENO, "terminated\n", sizeof "terminated") < 0)
        _exit(1);
}

static void count_terminations(void)
{
    signal(SIGTERM, count_termination);
    ready();
    say("terminations %d\n", terminations);
}

/* Each is killed at some moment of its fork, its exec or its loader. */
static void killed_children(void)
{
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (!child)
            _exit(execl("/bin/sleep", "sleep", "60", NULL));
        usleep(i * 80);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    work();
}

SCENARIOS(SCENARIO(ready), SCENARIO(work), SCENARIO(timeouts), SCENARIO(signal_among_forks),
          SCENARIO(count_terminations), SCENARIO(killed_children))
