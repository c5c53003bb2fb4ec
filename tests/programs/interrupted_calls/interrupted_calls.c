/* A signal handler that maps a page, while the thread is in malloc or in mmap. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "../truth.h"

#define SIGNALS 300
#define PERIOD_US 100
#define STACK_SIZE (256 * KIB)
#define MAP_PAGES(size) mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

static volatile long signals;

/* Keeps one page in two. */
static SITE void on_alarm(int number)
{
    void *page = MAP_PAGES(PAGE);
    if (number == SIGALRM && signals++ % 2)
        munmap(page, PAGE);
}

static SITE void use_heap(void)
{
    free(keep(malloc(2000)));
}

static SITE void use_mapping(void)
{
    munmap(MAP_PAGES(2 * PAGE), 2 * PAGE);
}

/* A timer that does not repeat, so that a slow machine still makes progress between signals. */
static void repeat_under_signals(void (*work)(void))
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK}, NULL);
    long calls = 0;
    for (long sent = 0; sent < SIGNALS; sent++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = PERIOD_US + sent % 7}, NULL);
        for (; signals == sent; calls++)
            work();
    }
    say("calls %ld\nsignals %ld\n", calls, signals);
}

static void in_malloc(void)
{
    repeat_under_signals(use_heap);
}

static void in_mmap(void)
{
    repeat_under_signals(use_mapping);
}

/* The handlers run above the frames that they interrupt. */
static void in_malloc_from_above(void)
{
    char stack[STACK_SIZE];
    MUST(!sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    repeat_under_signals(use_heap);
}

static void undisturbed(void)
{
    for (int i = 0; i < SIGNALS; i++)
        use_mapping();
}

SCENARIOS(SCENARIO(in_malloc), SCENARIO(in_mmap), SCENARIO(in_malloc_from_above),
          SCENARIO(undisturbed))
