/*
 * swarm SECONDS THREADS CHILDREN BLOCKS: a busy program with much coming and going.
 *
 * Its threads replace heap blocks at a steady pace from start to end, and check their contents.
 * It prints "ready". A line of input starts the counted part, which is spread over SECONDS: BLOCKS
 * or a few more, the children, and a brief thread for each tick. It then prints how often each
 * *_block function ran, as JSON. At the end of the input every thread must still be at work.
 */
#include <err.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000L

enum {
    TICKS_PER_SECOND = 10,
    TICK_NS = NS_PER_SECOND / TICKS_PER_SECOND,
    /* Long enough for a tracer that does not hold a child to find it. */
    CHILD_TICKS = 8,
    /* Children come in broods, so that half of the time there is none. */
    BROOD_TICKS = 20,
    LIVE_BLOCKS = 16,
    SMALLEST_BLOCK = 32,
    STACK_DEPTHS = 4,
    MOST_THREADS = 1024,
};

static long ticks, blocks_per_tick;
static atomic_bool is_counting, is_ending;
static pthread_barrier_t all_threads;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void sleep_until(long ns)
{
    struct timespec time = {ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL))
        errx(1, "a sleep was interrupted");
}

/* The report names these. Each fills its block with a letter of its own, so none are merged. */
#define BLOCK_FUNCTION(name, letter)                         \
    static __attribute__((noinline)) char *name(size_t size) \
    {                                                        \
        char *block = malloc(size);                          \
        if (!block)                                          \
            err(1, "malloc");                                \
        return memset(block, letter, size);                  \
    }

BLOCK_FUNCTION(uncounted_block, 'u')
BLOCK_FUNCTION(counted_block, 'c')
BLOCK_FUNCTION(lasting_thread_block, 'l')
BLOCK_FUNCTION(brief_thread_block, 'b')
BLOCK_FUNCTION(child_block, 'h')

static void check_and_free(char *block)
{
    if (block && memcmp(block, block + 1, SMALLEST_BLOCK - 1) != 0)
        errx(1, "a block has changed");
    free(block);
}

static __attribute__((noinline)) void replace(char **block, size_t size, bool counts, long depth)
{
    if (depth) {
        replace(block, size, counts, depth - 1);
        __asm__ volatile(""); /* keeps the recursion from becoming a loop */
        return;
    }
    check_and_free(*block);
    *block = counts ? counted_block(size) : uncounted_block(size);
}

static void work_a_tick(char **blocks, bool counts, long until)
{
    for (long i = 0; i < blocks_per_tick; i++)
        replace(&blocks[i % LIVE_BLOCKS], SMALLEST_BLOCK << i % 7, counts, i % STACK_DEPTHS);
    sleep_until(until);
}

static void *run_lasting_thread(void *unused)
{
    char *blocks[LIVE_BLOCKS] = {0};
    pthread_barrier_wait(&all_threads);
    while (!is_counting)
        work_a_tick(blocks, false, now_ns() + TICK_NS);

    check_and_free(lasting_thread_block(SMALLEST_BLOCK));
    for (long tick = 1, start = now_ns(); tick <= ticks; tick++)
        work_a_tick(blocks, true, start + tick * TICK_NS);
    pthread_barrier_wait(&all_threads);

    for (bool is_last = false; !is_last;) {
        is_last = is_ending;
        work_a_tick(blocks, false, now_ns() + TICK_NS);
    }
    return unused;
}

static void *run_brief_thread(void *unused)
{
    check_and_free(brief_thread_block(SMALLEST_BLOCK));
    return unused;
}

static int run_child(void)
{
    for (int i = 0; i < CHILD_TICKS; i++) {
        sleep_until(now_ns() + TICK_NS);
        check_and_free(child_block(SMALLEST_BLOCK));
    }
    return 0;
}

static pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL))
        errx(1, "cannot start a thread");
    return thread;
}

static void start_child(bool executes)
{
    pid_t pid = -1;
    if (executes)
        posix_spawn(&pid, "/proc/self/exe", NULL, NULL, (char *[]){"swarm", "child", NULL},
                    environ);
    else if ((pid = fork()) == 0)
        _exit(run_child());
    if (pid < 0)
        errx(1, "cannot start a child");
}

static void reap_children(int flags)
{
    for (int status; waitpid(-1, &status, flags) > 0;)
        if (status)
            errx(1, "a child ended with the wait status %#x", status);
}

static void come_and_go(long children)
{
    for (long tick = 1, started = 0, start = now_ns(); tick <= ticks; tick++) {
        long brood_end = tick - 1 + BROOD_TICKS;
        while (brood_end % BROOD_TICKS == 0 && started < children * MIN(brood_end, ticks) / ticks)
            start_child(started++ % 2);
        pthread_join(start_thread(run_brief_thread), NULL);
        reap_children(WNOHANG);
        sleep_until(start + tick * TICK_NS);
    }
    reap_children(0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "child"))
        return run_child();
    if (argc != 5)
        errx(2, "usage: swarm SECONDS THREADS CHILDREN BLOCKS");
    ticks = atol(argv[1]) * TICKS_PER_SECOND;
    long thread_count = atol(argv[2]), children = atol(argv[3]);
    if (ticks < 1 || thread_count < 1 || thread_count > MOST_THREADS)
        errx(2, "SECONDS must be positive, and THREADS from 1 to %d", MOST_THREADS);
    blocks_per_tick = atol(argv[4]) / (ticks * thread_count) + 1;
    setlinebuf(stdout);

    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&all_threads, NULL, thread_count + 1);
    for (long i = 0; i < thread_count; i++)
        threads[i] = start_thread(run_lasting_thread);
    pthread_barrier_wait(&all_threads);
    puts("ready");
    if (getchar() == EOF)
        return 1;

    is_counting = true;
    come_and_go(children);
    pthread_barrier_wait(&all_threads);
    printf("{\"counted_block\": %ld, \"lasting_thread_block\": %ld, \"brief_thread_block\": %ld, "
           "\"child_block\": %ld}\n",
           blocks_per_tick * ticks * thread_count, thread_count, ticks, children * CHILD_TICKS);

    while (getchar() != EOF)
        continue;
    is_ending = true;
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
