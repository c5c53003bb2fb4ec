/*
 * Shares a trapped block among threads, signal handlers and the kernel, as its arguments say. Only
 * store() writes to its first WORDS words, and the last line counts those bytes.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "../truth.h"

#define WORDS 64
#define THREADS 4
#define STORES 1500
#define MAX_TICKS 100
#define ROUNDS 20
#define LARGE (256 * KIB)
#define SEPARATE_BLOCKS 500

static struct shared {
    volatile uint64_t words[WORDS];
    volatile int turn;
    uint32_t futex;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    char text[32];
    struct sockaddr_un address;
    socklen_t length;
    struct iovec parts[2];
    struct msghdr message;
    struct pollfd polled;
    struct epoll_event event;
    fd_set set;
    struct timespec time;
    struct stat file;
    struct sigaction action;
    int status;
    void *held;
} * block;

static uint64_t stored;
static volatile int plain_turn;
static volatile pid_t sleeper;
static int ends[2];

static SITE void *make_block(size_t size)
{
    return keep(calloc(1, size));
}

static SITE void store(volatile uint64_t *word)
{
    *word = 1;
    __atomic_add_fetch(&stored, sizeof *word, __ATOMIC_RELAXED);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    sleeper = 0;
    MUST(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

static long join(pthread_t thread)
{
    void *result;
    MUST(!pthread_join(thread, &result));
    return (long)result;
}

static void run_on_all(void *(*run)(void *))
{
    pthread_t all[THREADS];
    for (long i = 0; i < THREADS; i++)
        all[i] = start(run, (void *)i);
    for (int i = 0; i < THREADS; i++)
        join(all[i]);
}

/* Until the thread that has named itself in `sleeper` is in this system call. */
static void await_call(long number)
{
    for (char path[64], line[16];; usleep(1000)) {
        snprintf(path, sizeof path, "/proc/self/task/%d/syscall", sleeper);
        int fd = open(path, O_RDONLY);
        ssize_t size = read(fd, line, sizeof line - 1);
        close(fd);
        line[size > 0 ? size : 0] = 0;
        if (size > 0 && line[0] != 'r' && strtol(line, NULL, 10) == number)
            return;
    }
}

static void *hammer(void *number)
{
    for (int i = 0; i < STORES; i++)
        store(&block->words[(long)number]);
    return NULL;
}

static void contention(void)
{
    run_on_all(hammer);
}

/* Neither wait makes a system call, and the first touches no trapped page. */
static void *spin(void *number)
{
    for (int turn = (int)(long)number; turn < ROUNDS; turn += THREADS) {
        while (plain_turn != turn) {
        }
        store(&block->words[0]);
        plain_turn++;
    }
    while (number == NULL && plain_turn < ROUNDS) {
    }
    if (number == NULL)
        block->turn = 1;
    while ((long)number == THREADS - 1 && !block->turn) {
    }
    return NULL;
}

static void spinning(void)
{
    run_on_all(spin);
    say("spun %d\n", plain_turn);
}

static void *read_text(void *text)
{
    sleeper = gettid();
    long result = read(ends[0], text, 8);
    return (void *)(result < 0 ? -(long)errno : result);
}

static void *write_large(void *large)
{
    return (void *)write(ends[1], large, LARGE);
}

static void pipes(void)
{
    pthread_t reader = start(read_text, block->text);
    await_call(SYS_read);
    store(&block->words[0]);
    MUST(write(ends[1], "trapped", 8) == 8 && join(reader) == 8);

    /* Its page is trapped only after the call has begun. */
    char *untraced = (char *)keep(malloc(3 * PAGE)) + 3 * PAGE - 8;
    reader = start(read_text, untraced);
    await_call(SYS_read);
    store(make_block(3 * PAGE));
    MUST(write(ends[1], "between", 8) == 8 && join(reader) == 8);

    char *from = make_block(LARGE), *to = make_block(LARGE);
    from[LARGE - 1] = 7;
    pthread_t writer = start(write_large, from);
    for (size_t got = 0; got < LARGE; store(&block->words[0]))
        got += readv(ends[0], (struct iovec[]){{to + got, 1}, {to + got + 1, LARGE - got - 1}}, 2);
    say("%s %s %ld %d\n", block->text, untraced, join(writer), to[LARGE - 1]);
}

static void *serve(void *listener)
{
    block->length = sizeof block->address;
    int fd = accept((int)(long)listener, (struct sockaddr *)&block->address, &block->length);
    int poller = epoll_create1(0);
    block->event = (struct epoll_event){EPOLLIN, {.u64 = 5}};
    MUST(!epoll_ctl(poller, EPOLL_CTL_ADD, fd, &block->event));
    block->event.data.u64 = 0;
    block->polled = (struct pollfd){fd, POLLIN, 0};
    FD_SET(fd, &block->set);
    MUST(epoll_wait(poller, &block->event, 1, -1) == 1 && poll(&block->polled, 1, -1) == 1 &&
         select(fd + 1, &block->set, NULL, NULL, NULL) == 1);
    block->parts[0] = (struct iovec){block->text, 2};
    block->parts[1] = (struct iovec){block->text + 2, 4};
    block->message = (struct msghdr){.msg_iov = block->parts, .msg_iovlen = 2, .msg_flags = -1};
    long got = recvmsg(fd, &block->message, 0);
    say("served %ld %s: %d %d %d %d %d\n", got, block->text, block->length,
        (int)block->event.data.u64, block->polled.revents, block->message.msg_flags,
        block->message.msg_iov == block->parts);
    return NULL;
}

static void sockets(void)
{
    struct sockaddr_un *address = make_block(sizeof *address);
    *address = (struct sockaddr_un){AF_UNIX, "sharing.socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), fd = socket(AF_UNIX, SOCK_STREAM, 0);
    MUST(!bind(listener, (struct sockaddr *)address, sizeof *address) && !listen(listener, 1));
    pthread_t server = start(serve, (void *)(long)listener);
    MUST(!connect(fd, (struct sockaddr *)address, sizeof *address));
    MUST(!stat(address->sun_path, &block->file) && !unlink(address->sun_path));
    MUST(open(address->sun_path, O_RDONLY) < 0 && errno == ENOENT);
    MUST(write(fd, keep((void *)8), 1) < 0 && errno == EFAULT);
    struct iovec part = {address->sun_path + 8, 7};
    MUST(sendmsg(fd, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, 0) == 7);
    join(server);
    MUST(S_ISSOCK(block->file.st_mode));
}

static void *wait_for_event(void *unused)
{
    int poller = epoll_create1(0);
    MUST(!epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN}));
    return (char *)unused + epoll_wait(poller, &block->event, 1, INT32_MAX);
}

/* Their SIGCHLD is ignored, and so must not end the other thread's wait. */
static void children(void)
{
    pthread_t waiter = start(wait_for_event, NULL);
    block->time.tv_nsec = 1000;
    for (int i = 0; i < ROUNDS; i++) {
        pid_t child = fork();
        if (!child)
            _exit(3);
        MUST(!nanosleep(&block->time, NULL) && waitpid(child, &block->status, 0) == child);
    }
    MUST(write(ends[1], "", 1) == 1);
    say("events %ld; status %x\n", join(waiter), block->status);
}

static void *take_turns(void *number)
{
    pthread_mutex_lock(&block->mutex);
    for (int turn = (int)(long)number; turn < ROUNDS; turn += THREADS) {
        while (block->turn != turn)
            pthread_cond_wait(&block->changed, &block->mutex);
        store(&block->words[0]);
        block->turn++;
        pthread_cond_broadcast(&block->changed);
    }
    pthread_mutex_unlock(&block->mutex);
    return NULL;
}

static long futex(int operation, int value, const struct timespec *timeout)
{
    long result = syscall(SYS_futex, &block->futex, operation, value, timeout);
    return result < 0 ? -errno : result;
}

static void *wait_on_futex(void *unused)
{
    return (char *)unused + futex(FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void futexes(void)
{
    block->turn = 0;
    run_on_all(take_turns);
    pthread_t waiter = start(wait_on_futex, NULL);
    long differs = futex(FUTEX_WAIT_PRIVATE, 1, NULL), woken;
    while (!(woken = futex(FUTEX_WAKE_PRIVATE, 5, NULL)))
        usleep(1000);
    say("turns %d; %ld %ld %ld", block->turn, differs, woken, join(waiter));
    pthread_t reader = start(read_text, block->text);
    say(" %ld\n", futex(FUTEX_WAIT, 0, &(struct timespec){0, 1000}));
    MUST(write(ends[1], "the end", 8) == 8 && join(reader) == 8);
}

static volatile int handled;

static void on_signal(int signal)
{
    store(&block->words[signal % WORDS]);
    handled++;
}

/* On a slow machine, endless ticks would leave no time for anything else. */
static void on_tick(int signal)
{
    on_signal(signal);
    if (handled > MAX_TICKS)
        setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

static void handle(int signal, void (*handler)(int), int flags)
{
    block->action = (struct sigaction){.sa_handler = handler, .sa_flags = flags};
    MUST(!sigaction(signal, &block->action, NULL));
}

static long interrupt_read(int flags)
{
    handle(SIGUSR1, on_signal, flags);
    handled = 0;
    pthread_t reader = start(read_text, block->text);
    await_call(SYS_read);
    pthread_kill(reader, SIGUSR1);
    while (!handled) {
    }
    MUST(!(flags & SA_RESTART) || write(ends[1], "resumed", 8) == 8);
    return join(reader);
}

static void signals(void)
{
    long restarted = interrupt_read(SA_RESTART), interrupted = interrupt_read(SA_RESETHAND);
    MUST(!sigaction(SIGUSR1, NULL, &block->action));
    say("%ld %s %ld %d\n", restarted, block->text, interrupted,
        block->action.sa_handler == SIG_DFL);
    /* Some of these come between an access and the end of its step. */
    handle(SIGPROF, on_tick, SA_RESTART);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    contention();
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    signal(SIGPROF, SIG_IGN);
}

static sigjmp_buf escape;

static void on_fault(int signal)
{
    siglongjmp(escape, signal);
}

static int faults(volatile char *byte)
{
    if (sigsetjmp(escape, 1))
        return 1;
    *byte = 1;
    return 0;
}

static void protections(void)
{
    char *large = make_block(LARGE), *page = large + PAGE - (uintptr_t)large % PAGE;
    handle(SIGSEGV, on_fault, 0);
    MUST(!mprotect(page, PAGE, PROT_READ | PROT_WRITE));
    store((uint64_t *)page);
    MUST(!mprotect(page, PAGE, PROT_READ));
    store(&block->words[0]);
    int on_page = faults(page), beside = faults(page + PAGE);
    MUST(!mprotect(page, PAGE, PROT_READ | PROT_WRITE));
    free(large);
    say("faults %d %d\n", on_page, beside);
}

/* Prints how many mappings it could make. */
static void mappings(void)
{
    for (int i = 0; i < SEPARATE_BLOCKS; i++) {
        store(make_block(8));
        keep(malloc(3 * PAGE));
    }
    size_t size = (size_t)1 << 40, count = 0;
    char *area = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    while (!mprotect(area + (count + 1) * PAGE, PAGE, PROT_READ))
        count += 2;
    block->words[0] = 2;
    MUST(!munmap(area, size));
    say("mappings %zu\n", count);
}

static void *splice_text(void *text)
{
    sleeper = gettid();
    return (void *)vmsplice(ends[0], &(struct iovec){text, 8}, 1, 0);
}

/* memtrace does not know which memory this call uses. */
static void rare_call(void)
{
    store(&block->words[0]);
    pthread_t reader = start(splice_text, block->text);
    await_call(SYS_vmsplice);
    MUST(write(ends[1], "spliced", 8) == 8 && join(reader) == 8);
    say("%s\n", block->text);
}

static SITE void holding(void)
{
    block->held = malloc(LARGE / 4);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } HABITS[] = {{"contention", contention},   {"spinning", spinning}, {"pipes", pipes},
                  {"sockets", sockets},         {"futexes", futexes},   {"signals", signals},
                  {"protections", protections}, {"mappings", mappings}, {"rare_call", rare_call},
                  {"holding", holding},         {"children", children}};
    block = make_block(2 * PAGE);
    MUST(!pipe(ends));
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < COUNT_OF(HABITS); j++)
            if (!strcmp(argv[i], HABITS[j].name))
                HABITS[j].run();
    say("stored %lu\n", stored);
    return 0;
}
