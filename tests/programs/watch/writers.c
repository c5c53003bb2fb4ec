/* Writes for watches to find. */
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "../truth.h"
#include "memtrace.h"

#define THREADS 16
#define ROUNDS 100

struct account {
    long history[2];
    long balance;
};

volatile long counter;
volatile long table[512];

SITE static void count_up(void)
{
    counter = counter + 1;
}

static inline __attribute__((always_inline)) volatile struct account *open_account(void)
{
    return keep(calloc(1, sizeof(struct account)));
}

SITE static void deposit(volatile struct account *account, long amount)
{
    account->balance += amount;
}

SITE static void log_entry(volatile long *history, int index)
{
    history[index] = 0xbad; /* the stray write */
}

static void *auditor(void *account)
{
    say("auditor %d\n", gettid());
    for (int index = 0; index <= 2; index++)
        log_entry(account, index);
    return NULL;
}

SITE static void stray(void)
{
    volatile struct account *account = open_account();
    for (int i = 0; i < 5; i++)
        deposit(account, 1);
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, auditor, (void *)account) == 0);
    pthread_join(thread, NULL);
    free((void *)account);
    /* The next owner of the address is not watched. */
    volatile struct account *other = malloc(sizeof *other);
    other->balance = 0;
    free((void *)other);
}

SITE static void reads(void)
{
    volatile struct account *account = open_account();
    int ends[2];
    long sent = 0x1234;
    MUST(pipe(ends) == 0 && write(ends[1], &sent, sizeof sent) == sizeof sent);
    MUST(read(ends[0], (void *)&account->balance, sizeof sent) == sizeof sent);
    MUST(account->balance == sent);
    free((void *)account);
}

static char *guarded;
static volatile int faults;

static void on_fault(int number)
{
    faults += number == SIGSEGV;
    count_up();
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

SITE static void own_handler(void)
{
    struct sigaction action = {.sa_handler = on_fault};
    guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(sigaction(SIGSEGV, &action, NULL) == 0);
    *(volatile char *)guarded = 1;
    MUST(faults == 1 && *guarded == 1);
}

static void block_all_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *count_in_turn(void *index)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (*(size_t *)index % 2)
        block_all_signals();
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&turn);
        count_up();
        pthread_mutex_unlock(&turn);
    }
    return NULL;
}

SITE static void many_threads(void)
{
    in_threads(THREADS, count_in_turn);
    MUST(counter == (long)THREADS * ROUNDS);
}

SITE static void deaf(void)
{
    block_all_signals();
    for (int i = 0; i < 3; i++)
        count_up();
}

SITE static void forks(void)
{
    count_up();
    in_child(count_up);
}

SITE static void asks(void)
{
    volatile int local = 1;
    memtrace_watch(&local, sizeof local, "local");
    local = 2;
    memtrace_unwatch(&local);
    local = 3;

    volatile char *block = malloc(3);
    block[2] = 4;
    memtrace_watch(block, 3, "block");
    block[2] = 5;
    free((void *)block);
    MUST(local == 3);
}

SITE static void asks_amiss(void)
{
    memtrace_watch((void *)8, 8, "nowhere");
    memtrace_unwatch(&counter);
}

SITE static void fills_table(void)
{
    /* The counter is volatile, so that the loop keeps a single store instruction. */
    for (volatile size_t i = 0; i < COUNT_OF(table); i++)
        table[i] = (long)i;
}

SITE static void stores_pairs(void)
{
    typedef long pair __attribute__((vector_size(16), aligned(8)));
    for (volatile long i = 1; i <= 3; i++)
        *(volatile pair *)table = (pair){i, -i};
}

/* arm64's first atomics are a loop, whose store fails if an exception has come since its load. */
#ifdef __aarch64__
__attribute__((target("arch=armv8-a,no-outline-atomics")))
#endif
SITE static void
adds_atomically(void)
{
    for (long i = 0; i < ROUNDS; i += 2) {
        __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST);
        MUST(__sync_bool_compare_and_swap(&counter, i + 1, i + 2));
    }
}

static void on_tick(int number)
{
    table[0] = table[0] + number / SIGALRM;
}

/* A signal that comes while the thread is stopped at a write is handled before or after it. */
SITE static void is_interrupted(void)
{
    MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL) == 0);
    for (int i = 0; i < ROUNDS; i++) {
        ualarm(1 + i * i % 1000, 0);
        count_up();
    }
    ualarm(0, 0);
    say("ticks %ld\n", table[0]);
}

SITE static void copies(void)
{
    memset((void *)&counter, 1, sizeof counter);
}

SITE static void aligns(void)
{
    MUST(posix_memalign((void **)&counter, PAGE, PAGE) == 0);
}

SITE static void waits(void)
{
    pause_at("ready");
}

static volatile bool is_over;

static void *churn(void *index)
{
    for (long round = 1; !is_over; round++) {
        volatile struct account *account = open_account();
        deposit(account, round);
        MUST(account->balance == round);
        free((void *)account);
        __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
        if (round == 20)
            say("busy\n");
    }
    return index;
}

/* Writes in several threads until a line of input comes. */
SITE static void churns(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        MUST(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    pause_at("ready");
    is_over = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    say("sound\n");
}

SCENARIOS(SCENARIO(stray), SCENARIO(reads), SCENARIO(own_handler), SCENARIO(many_threads),
          SCENARIO(deaf), SCENARIO(forks), SCENARIO(asks), SCENARIO(asks_amiss),
          SCENARIO(fills_table), SCENARIO(copies), SCENARIO(aligns), SCENARIO(waits),
          SCENARIO(churns), SCENARIO(stores_pairs), SCENARIO(adds_atomically),
          SCENARIO(is_interrupted))
