/*
 * Has its own malloc, which does nothing, or spins for as many nanoseconds as the argument says.
 * Several children call it in turn, so that a test can leave out those that were preempted. After
 * each it prints how many nanoseconds a reading of the time-stamp counter takes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILDREN 9
#define READINGS 1000

static long spin_ns;
static void *volatile block;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Nothing here uses a block, so none needs memory. */
__attribute__((noipa)) void *malloc(size_t size)
{
    static char *next = (char *)0x100000000;
    if (spin_ns)
        for (long end = now() + spin_ns; now() < end;)
            continue;
    return next += size;
}

static long time_readings(void)
{
    long start = now();
    for (int i = 0; i < READINGS; i++)
#ifdef __x86_64__
        __builtin_ia32_rdtsc();
#else
        __asm__ volatile("mrs xzr, cntvct_el0");
#endif
    return now() - start;
}

int main(int count, char **arguments)
{
    spin_ns = atol(arguments[count - 1]);
    for (int child = 0; child < CHILDREN; child++) {
        if (fork() == 0) {
            for (int i = 0; i < (spin_ns ? 50 : 5000); i++)
                block = malloc(2000);
            _exit(0);
        }
        wait(NULL);
        /* stdio would want a buffer. */
        char line[32];
        int size = snprintf(line, sizeof line, "%f\n", (double)time_readings() / READINGS);
        if (write(STDOUT_FILENO, line, size) != size)
            return 1;
    }
}
