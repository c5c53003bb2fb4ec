/*
 * Does what trapping a block could break, as its arguments say, and prints the results. Only
 * store() writes to the blocks of make_block(), and the last line counts its bytes.
 */
#include <errno.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define WORDS 1024
#define THREADS 8
#define KEPT __attribute__((noinline, noclone))

static uint64_t *block, stored;
static sigjmp_buf escape;
static char *volatile guard;

static KEPT uint64_t *make_block(int words)
{
    return calloc(words, sizeof *block);
}

static KEPT void store(int index, uint64_t value)
{
    ((volatile uint64_t *)block)[index] = value;
    __atomic_add_fetch(&stored, sizeof value, __ATOMIC_RELAXED);
}

static void handle(int signal, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, NULL);
}

static sigset_t block_all(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static void system_calls(void)
{
    int ends[2];
    store(0, 42);
    long piped = pipe(ends), sent = write(ends[1], block, 8), got = read(ends[0], block + 1, 8);
    long spread = writev(ends[1], &(struct iovec){block, 16}, 1);
    long raw = syscall(SYS_read, ends[0], block + 2, 16);
    long bad = syscall(SYS_rt_sigaction, SIGUSR1, 8, 0, 8);
    printf("%ld %ld %ld %ld %ld: %lu %lu; %ld %d\n", piped, sent, got, spread, raw, block[1],
           block[3], bad, errno);
}

static void on_fault(int signal)
{
    store(4, block[4] + signal);
    if (signal == SIGSEGV && guard)
        mprotect(guard, 1, PROT_READ | PROT_WRITE);
    else if (signal == SIGSEGV)
        siglongjmp(escape, 1);
}

static void query(void)
{
    struct sigaction seen;
    sigaction(SIGSEGV, NULL, &seen);
    printf("default %d\n", seen.sa_handler == SIG_DFL);
}

static void own_handlers(void)
{
    static char stack[1 << 16];
    struct sigaction seen;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    handle(SIGSEGV, on_fault, SA_ONSTACK);
    handle(SIGTRAP, on_fault, 0);
    handle(SIGUSR1, on_fault, 0);
    store(4, 0);
    guard = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile char *volatile place = guard;
    *place = 1;
    munmap(guard, 1);
    guard = NULL;
    if (!sigsetjmp(escape, 1))
        *place = 1;
    __asm__ volatile("int3");
    raise(SIGUSR1);
    sigaction(SIGUSR1, NULL, &seen);
    printf("handled %lu; masked %d\n", block[4], sigismember(&seen.sa_mask, SIGSEGV));
}

static void masked_waits(void)
{
    handle(SIGUSR2, on_fault, 0);
    sigset_t before = block_all(), others, now;
    sigfillset(&others);
    sigdelset(&others, SIGUSR2);
    raise(SIGUSR2);
    int suspended = sigsuspend(&others);
    raise(SIGUSR2);
    int polled = ppoll(NULL, 0, NULL, &others);
    raise(SIGUSR2);
    int selected = pselect(0, NULL, NULL, NULL, NULL, &others);
    pthread_sigmask(SIG_SETMASK, &before, &now);
    printf("%d %d %d: %lu; blocked %d\n", suspended, polled, selected, block[4],
           sigismember(&now, SIGTRAP));
}

static void *work(void *number)
{
    block_all();
    for (int i = 0; i < WORDS / THREADS; i++)
        store(i * THREADS + (int)(intptr_t)number, i);
    return NULL;
}

static void threads(void)
{
    pthread_t all[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    uint64_t sum = 0;
    for (int i = 0; i < WORDS; i++)
        sum += block[i];
    printf("sum %lu\n", sum);
}

static void clean_up(const int *value)
{
    store(5, *value);
}

static void *wait_for_ever(void *ends)
{
    __attribute__((cleanup(clean_up))) int value = 77;
    return (void *)read(*(int *)ends, block, 1);
}

static void cancellation(void)
{
    int ends[2];
    pthread_t thread;
    if (pipe(ends) != 0 || pthread_create(&thread, NULL, wait_for_ever, ends) != 0)
        abort();
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    printf("cleaned %lu\n", block[5]);
}

static void children(void)
{
    int status;
    store(6, 5);
    pid_t child = fork();
    if (!child) {
        int ends[2];
        uint64_t *own = make_block(WORDS);
        _exit(pipe(ends) || write(ends[1], block + 6, 8) != 8 || read(ends[0], own, 8) != 8
                  ? 1
                  : (int)*own);
    }
    waitpid(child, &status, 0);
    printf("forked %x\n", status);
    posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", "exit 3", NULL}, environ);
    waitpid(child, &status, 0);
    printf("spawned %x\n", status);
}

static ucontext_t scheduler, runner;

static void take_turns(void)
{
    for (int turn = 1;; turn++) {
        make_block(WORDS);
        store(8, turn);
        swapcontext(&runner, &scheduler);
    }
}

/* Its stack is made as a trapped block is, and shares a page with one at each end. */
static void coroutine(void)
{
    size_t size = 8 * WORDS * sizeof *block;
    make_block(WORDS);
    getcontext(&runner);
    runner.uc_stack = (stack_t){.ss_sp = make_block(8 * WORDS), .ss_size = size};
    makecontext(&runner, take_turns, 0);
    for (int turn = 0; turn < 3; turn++)
        swapcontext(&scheduler, &runner);
    printf("turns %lu\n", block[8]);
}

static void ring(void)
{
    syscall(SYS_io_uring_setup, 0, &(struct io_uring_params){0});
}

/* Until its input has a line. */
static void busy(void)
{
    puts("ready");
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0)) {
        pthread_t all[2];
        for (intptr_t i = 0; i < 2; i++)
            pthread_create(&all[i], NULL, work, (void *)i);
        for (int i = 0; i < 2; i++)
            pthread_join(all[i], NULL);
    }
    stored = 0;
}

/* At full speed this takes milliseconds; trapped, far longer than any test may. */
static void hurry(void)
{
    for (int i = 0; i < 20000000; i++)
        store(7, i);
}

static void crash(void)
{
    store(0, 1);
    *(volatile char *)guard = 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } HABITS[] = {{"system_calls", system_calls},
                  {"own_handlers", own_handlers},
                  {"masked_waits", masked_waits},
                  {"threads", threads},
                  {"cancellation", cancellation},
                  {"children", children},
                  {"coroutine", coroutine},
                  {"ring", ring},
                  {"query", query},
                  {"busy", busy},
                  {"hurry", hurry},
                  {"crash", crash}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    block = make_block(WORDS);
    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof HABITS / sizeof *HABITS; j++)
            if (!strcmp(argv[i], HABITS[j].name))
                HABITS[j].run();
    printf("stored %lu\n", stored);
    return 0;
}
