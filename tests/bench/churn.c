/* churn PAIRS LIVE THREADS: each thread keeps LIVE small blocks and replaces one of them PAIRS
 * times, from call stacks of several depths. Prints the nanoseconds that one free and malloc took,
 * which leaves out a tracer's start and end. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    BLOCK_SIZE = 64,
    STACK_DEPTHS = 8,
    MAX_THREADS = 256
};

struct job {
    long pairs;
    long live;
};

static __attribute__((noinline)) void replace(void **block, long depth)
{
    if (depth > 0) {
        replace(block, depth - 1);
        __asm__ volatile(""); /* keeps the call from becoming a jump */
        return;
    }
    free(*block);
    *block = malloc(BLOCK_SIZE);
    if (!*block)
        err(1, "malloc");
}

static void *churn(void *argument)
{
    const struct job *job = argument;
    void **blocks = calloc(job->live, sizeof(*blocks));
    if (!blocks)
        err(1, "calloc");
    for (long pair = 0, slot = 0; pair < job->pairs; pair++) {
        replace(&blocks[slot], slot % STACK_DEPTHS);
        if (++slot == job->live)
            slot = 0;
    }
    return blocks;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: churn PAIRS LIVE THREADS");
    struct job job = {.pairs = atol(argv[1]), .live = atol(argv[2])};
    int thread_count = atoi(argv[3]);
    if (job.pairs < 1 || job.live < 1 || thread_count < 1 || thread_count > MAX_THREADS)
        errx(2, "each number must be positive, and THREADS at most %d", MAX_THREADS);

    pthread_t threads[MAX_THREADS];
    double start = now_ns();
    for (int i = 1; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, churn, &job))
            errx(1, "cannot start thread %d", i);
    churn(&job);
    for (int i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%.2f\n", (now_ns() - start) / job.pairs);
    return 0;
}
