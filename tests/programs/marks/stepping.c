/* A loop of steps: `stepping healthy|leaky|small|threads COUNT [ranges]`. */
#include <memtrace.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "../truth.h"

#define SMALL_SIZE 200
#define SMALL_COUNT 40

static SITE void set_up(void)
{
    keep(malloc(MIB));
}

static SITE void churn(void)
{
    for (int i = 0; i < 500; i++)
        free(keep(malloc(SMALL_SIZE)));
    free(keep(malloc(2 * MIB)));
}

static SITE void accumulate(int step)
{
    static void *pending[4];
    pending[step % 4] = keep(malloc(64 * KIB));
    for (int i = 0; step % 4 == 0 && i < 4; i++)
        free(pending[i]);
}

static SITE void validate(void)
{
    keep(malloc(256 * KIB));
}

static SITE void leak(void)
{
    keep(malloc(10000));
}

static SITE void leak_pages(void)
{
    char *pages = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    MUST(pages != MAP_FAILED && munmap(pages + PAGE, PAGE) == 0);
}

static SITE void *leak_small(void *unused)
{
    for (int i = 0; i < SMALL_COUNT; i++)
        keep(malloc(SMALL_SIZE));
    return unused;
}

static void work(const char *mode, int step)
{
    memtrace_mark("batch");
    churn();
    accumulate(step);
    if (step == 3)
        validate();
    if (!strcmp(mode, "leaky")) {
        leak();
        leak_pages();
    }
    if (!strcmp(mode, "small"))
        leak_small(NULL);
    if (!strcmp(mode, "threads"))
        in_threads(1, leak_small);
}

int main(int argc, char **argv)
{
    MUST(argc >= 3);
    bool by_ranges = argc > 3;
    set_up();
    for (int step = 1; step <= strtol(argv[2], NULL, 10); step++) {
        if (by_ranges)
            memtrace_range_push("step start");
        work(argv[1], step);
        if (by_ranges)
            memtrace_range_pop();
        else
            memtrace_step();
    }
    return 0;
}
