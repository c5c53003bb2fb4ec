/* Shapes that a page must show rightly. The first argument names one. */
#include <memtrace.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "truth.h"

enum {
    STEPS = 6000,
};

SITE static void two_lines(size_t first, size_t second)
{
    MUST(keep(malloc(first)));
    MUST(keep(malloc(second)));
}

/* Each step leaks a block, beside temporaries that cover more area than the late leaks do. */
SITE static void leak_in_steps(bool frees)
{
    static char arena[64 * MIB];
    for (int step = 0; step < STEPS; step++) {
        memtrace_pool_allocate("toy:0", arena + step * (4 * KIB), 4 * KIB);
        memtrace_pool_allocate("toy:0", arena + 60 * MIB, MIB);
        usleep(20);
        memtrace_pool_release(arena + 60 * MIB);
    }
    for (int step = 0; frees && step < STEPS; step++)
        memtrace_pool_release(arena + step * (4 * KIB));
}

SITE static void high_spike(void)
{
    free(keep(malloc(64 * MIB)));
}

SITE static void low_spike(void)
{
    free(keep(malloc(24 * MIB)));
}

SITE static void freed_at_exit(void)
{
    void *blocks[40];
    for (int i = 0; i < 40; i++) {
        blocks[i] = keep(malloc(256 * KIB));
        usleep(2000);
    }
    for (int i = 0; i < 40; i++)
        free(blocks[i]);
}

static void rest_at(const char *mark)
{
    usleep(40000);
    memtrace_mark(mark);
    usleep(40000);
}

static void spikes(void)
{
    high_spike();
    rest_at("low");
    low_spike();
    rest_at("leak");
    freed_at_exit();
}

/* Past libc, so that no reading of RSS falls into it. */
static void brief_rss(void)
{
    long area = syscall(SYS_mmap, 0, 64 * MIB, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    syscall(SYS_munmap, area, 64 * MIB);
    MUST(keep(malloc(MIB)));
}

SITE static void fail_to_allocate(void)
{
    keep(malloc(too_much()));
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "lines") && argc == 4)
        two_lines(atoi(argv[2]) * MIB, atoi(argv[3]) * MIB);
    else if (!strcmp(name, "steps"))
        leak_in_steps(argc > 2);
    else if (!strcmp(name, "spikes"))
        spikes();
    else if (!strcmp(name, "rss"))
        brief_rss();
    else if (!strcmp(name, "failure"))
        fail_to_allocate();
    else
        return 2;
    return 0;
}
