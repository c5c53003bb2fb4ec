/* Leaks 100 MiB in blocks far under the default threshold, beside others that it releases. */
#include "truth.h"

enum {
    BLOCK = 64,
    REQUESTS = 100
};

static SITE void leak_nodes(size_t bytes)
{
    for (size_t leaked = 0; leaked < bytes; leaked += BLOCK)
        keep(malloc(BLOCK));
}

static SITE void use_scratch(void)
{
    for (int i = 0; i < 500; i++)
        free(keep(malloc(1000)));
}

static SITE void serve_request(void)
{
    use_scratch();
    leak_nodes(MIB);
    usleep(5000);
}

int main(void)
{
    for (int i = 0; i < REQUESTS; i++)
        serve_request();
    say("bytes %zu\n", REQUESTS * MIB);
    return 0;
}
