/* Three phases for the page to show: a table that stays, a brief spike, and then a steady leak. */
#include <memtrace.h>

#include "truth.h"

static char arena[16 * MIB];

SITE static void load_table(size_t size)
{
    MUST(keep(malloc(size)));
}

SITE static void spike(void)
{
    free(keep(malloc(32 * MIB)));
}

SITE static void drip(void)
{
    MUST(keep(malloc(64 * KIB)));
}

SITE static void keep_tensor(int step)
{
    memtrace_pool_allocate("toy:0", arena + step * (256 * KIB), 256 * KIB);
}

SITE static void use_scratch(void)
{
    char *scratch = arena + 12 * MIB;
    memtrace_pool_allocate("toy:0", scratch, 2 * MIB);
    memtrace_set_owner(scratch, "scratch");
    usleep(10000);
    memtrace_pool_release(scratch);
}

int main(int argc, char **argv)
{
    load_table((argc > 1 ? atoi(argv[1]) : 8) * MIB);
    usleep(50000);
    spike();
    usleep(50000);
    memtrace_mark("serving");
    for (int step = 0; step < 32; step++) {
        drip();
        keep_tensor(step);
        use_scratch();
        memtrace_step();
    }
    return 0;
}
