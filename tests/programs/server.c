/* A server with a full, churning cache, and a leak that stays much smaller than the cache. */
#include "truth.h"

static void *cache[1024];

static SITE void refresh_cache(size_t entries)
{
    static size_t oldest;
    for (size_t i = 0; i < entries; i++) {
        free(cache[oldest]);
        cache[oldest] = keep(malloc(16 * KIB));
        oldest = (oldest + 1) % COUNT_OF(cache);
    }
}

static SITE void leak_request(size_t size)
{
    for (size_t leaked = 0; leaked < 2 * KIB; leaked += size)
        keep(malloc(size));
}

static void serve(size_t leak_size)
{
    refresh_cache(COUNT_OF(cache));
    pause_at("ready");
    for (int request = 0; request < 1500; request++) {
        refresh_cache(10);
        leak_request(leak_size);
        usleep(1000);
    }
    pause_at("done");
}

static void large_blocks(void)
{
    serve(2 * KIB);
}

static void small_blocks(void)
{
    serve(256);
}

SCENARIOS(SCENARIO(large_blocks), SCENARIO(small_blocks))
