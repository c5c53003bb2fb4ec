/* Services that run until they are told to end, for the tests of --listen. */
#include <poll.h>
#include <stdbool.h>

#include "truth.h"

static void *cache[64];

static SITE void refresh_cache(size_t entry)
{
    free(cache[entry]);
    cache[entry] = keep(malloc(256 * KIB));
}

static SITE void leak_request(void)
{
    keep(malloc(4 * KIB)); /* the leak */
}

static bool is_told_to_end(int milliseconds)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds);
}

static void serve(bool leaks)
{
    for (size_t entry = 0; entry < COUNT_OF(cache); entry++)
        refresh_cache(entry);
    say("ready\n");
    while (!is_told_to_end(20))
        if (leaks)
            leak_request();
}

static void healthy(void)
{
    serve(false);
}

static void leaking(void)
{
    serve(true);
}

static SITE void in_ended_worker(void)
{
    keep(malloc(8 * MIB));
}

static SITE void hold_small_blocks(void)
{
    for (int i = 0; i < 1000; i++)
        keep(malloc(100));
}

static void idle(void)
{
    for (int i = 0; i < 30; i++)
        in_child(in_ended_worker);
    hold_small_blocks();
    refresh_cache(0);
    refresh_cache(0);
    leak_request();
    pause_at("ready");
}

static void busy(void)
{
    refresh_cache(0);
    pause_at("ready");
    for (size_t i = 0; i < 200000; i++)
        free(keep(malloc(KIB)));
    leak_request();
    pause_at("done");
}

static void churning(void)
{
    leak_request();
    free(keep(malloc(64 * MIB)));
    while (!is_told_to_end(5))
        in_child(in_ended_worker);
}

SCENARIOS(SCENARIO(healthy), SCENARIO(leaking), SCENARIO(idle), SCENARIO(busy), SCENARIO(churning))
