/*
 * `counter` is set once, counted up 100 times, and strayed into 3 times by another thread.
 * With an argument, it is also counted up twice from each of 5 further stacks.
 */
#include <pthread.h>

volatile long counter;

static __attribute__((noinline)) void *stray(void *unused)
{
    /* Three instructions of one line, as in an unrolled loop. */
    counter = 0xdead, counter = 0xdeae, counter = 0xdeaf;
    return unused;
}

static __attribute__((noinline)) void bump(int times)
{
    for (volatile int i = 0; i < times; i++)
        counter++;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    counter = 1;
    bump(100);
    if (argc > 1) {
        bump(2);
        bump(2);
        bump(2);
        bump(2);
        bump(2);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, stray, NULL);
    pthread_join(thread, NULL);
}
