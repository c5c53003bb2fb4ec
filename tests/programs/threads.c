/* Allocation from many threads. */
#include <malloc.h>
#include <stdatomic.h>

#include "truth.h"

enum {
    THREADS = 8
};

#define WORKER(index)                                   \
    static SITE void worker_##index(void)               \
    {                                                   \
        for (int i = 0; i < 300; i++) {                 \
            void *block = MALLOC(1100 + 100 * (index)); \
            if (i % 3)                                  \
                free(releasing(block));                 \
        }                                               \
    }

WORKER(0)
WORKER(1)
WORKER(2)
WORKER(3)
WORKER(4)
WORKER(5)
WORKER(6)
WORKER(7)

static pthread_barrier_t barrier;

/* No thread ends before all have allocated, so each gets a fresh arena. */
static void *run_worker(void *index)
{
    static void (*const workers[THREADS])(void) = {worker_0, worker_1, worker_2, worker_3,
                                                   worker_4, worker_5, worker_6, worker_7};
    workers[*(size_t *)index % THREADS]();
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void run_workers(size_t count)
{
    pthread_barrier_init(&barrier, NULL, count);
    in_threads(count, run_worker);
}

static void own_sizes(void)
{
    run_workers(THREADS);
}

static void crowd(void)
{
    run_workers(64);
}

enum {
    TRADES = 2000
};
static void *_Atomic slots[16];

/* Prints nothing for each event, as that would slow the race for addresses. */
static SITE void *trade_blocks(void *index)
{
    unsigned seed = *(size_t *)index;
    for (int i = 0; i < TRADES; i++) {
        void *block = atomic_exchange(&slots[rand_r(&seed) % COUNT_OF(slots)], NULL);
        block = realloc(block, 2 * KIB + rand_r(&seed) % (30 * KIB));
        free(atomic_exchange(&slots[rand_r(&seed) % COUNT_OF(slots)], block));
    }
    return NULL;
}

static void one_arena(void)
{
    mallopt(M_ARENA_MAX, 1);
    in_threads(THREADS, trade_blocks);
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        free(slots[i]);
    say("count %d\n", THREADS * TRADES);
}

static ssize_t pause_once(void *paused, const char *text, size_t length)
{
    (void)text;
    if (!*(int *)paused)
        pause_at("ready");
    *(int *)paused = 1;
    return (ssize_t)length;
}

/* glibc's malloc_stats() writes to stderr while it holds the arena's lock. */
static void hold_lock(void)
{
    static int paused;
    stderr = fopencookie(&paused, "w", (cookie_io_functions_t){.write = pause_once});
    setbuf(stderr, NULL);
    malloc_stats();
}

static void *pause_thread(void *index)
{
    if (*(size_t *)index == 0)
        pause_at("ready");
    pthread_barrier_wait(&barrier);
    return run_worker(index);
}

static void waiting_workers(void)
{
    pthread_barrier_init(&barrier, NULL, THREADS);
    in_threads(THREADS, pause_thread);
}

SCENARIOS(SCENARIO(own_sizes), SCENARIO(crowd), SCENARIO(one_arena), SCENARIO(hold_lock),
          SCENARIO(waiting_workers))
