/* Two versions of one program. In the second every line has moved, and three figures change. */
#include <stdlib.h>

#ifdef REVISED
#line 100
#define CACHE_BYTES 50000
#define ROUNDS 30
#else
#define CACHE_BYTES 20000
#define ROUNDS 10
#endif

static void *volatile kept;

__attribute__((noinline)) static void fill_tables(void)
{
    kept = malloc(3000);
    kept = malloc(CACHE_BYTES);
    kept = malloc(5000);
}

#ifdef REVISED
__attribute__((noinline)) static void keep_log(void)
{
    kept = malloc(7000);
}
#endif

__attribute__((noinline)) static void churn(void)
{
    free(kept = malloc(2000));
}

int main(void)
{
    for (int i = 0; i < ROUNDS; i++)
        churn();
#ifdef REVISED
    keep_log();
#endif
    fill_tables();
    return 0;
}
