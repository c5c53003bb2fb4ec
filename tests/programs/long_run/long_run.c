/*
 * A server in small: a leak and a spike at the start, and then a full cache that turns over.
 * usage: long_run ROUNDS [growing]. With 0 rounds it runs until its input ends.
 */
#include <poll.h>

#include "../truth.h"

#define CACHE_ENTRIES 2000

void *cache[CACHE_ENTRIES], *history[100000];

static void *filled(void *block, size_t size)
{
    MUST(block);
    return keep(memset(block, 1, size));
}

SITE static void leak_early(void)
{
    for (int i = 0; i < 100; i++)
        filled(malloc(5000), 5000);
}

SITE static void spike(void)
{
    free(filled(malloc(40 * MIB), 40 * MIB));
}

SITE static void refill_cache(void)
{
    static unsigned seed;
    for (int i = 0; i < CACHE_ENTRIES; i++) {
        void **entry = &cache[rand_r(&seed) % CACHE_ENTRIES];
        free(*entry);
        *entry = filled(malloc(1024 + rand_r(&seed) % 2000), 1024);
    }
}

SITE static void remember(size_t round)
{
    history[round % COUNT_OF(history)] = filled(malloc(64 * KIB), 64 * KIB);
}

SITE static void child(void)
{
    free(keep(malloc(3000)));
}

int main(int argc, char **argv)
{
    size_t rounds = strtoul(argv[1], NULL, 10);
    leak_early();
    spike();
    say("ready %d\n", getpid());
    for (size_t round = 0; !rounds || round < rounds; round++) {
        refill_cache();
        if (argc > 2)
            remember(round);
        if (round % 4 == 0)
            in_child(child);
        if (poll(&(struct pollfd){rounds ? -1 : STDIN_FILENO, POLLIN, 0}, 1, 5))
            break;
    }
    say("done\n");
}
