/* The malloc family from one thread. */
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

#include "truth.h"

#define RESIZED(block, size) ALLOCATED(realloc(releasing(block), size), size)

/* Of two blocks, the first is released. */
#define USE(function, size, call)            \
    static SITE void use_##function(void)    \
    {                                        \
        void *first = ALLOCATED(call, size); \
        ALLOCATED(call, size);               \
        free(releasing(first));              \
    }

static void *no_block(void)
{
    return keep(NULL);
}

USE(malloc, 1500, malloc(1500))
USE(tiny_malloc, 1, malloc(1))
USE(large_malloc, 3 * MIB, malloc(3 * MIB))
USE(calloc, 2100, calloc(7, 300))
USE(realloc_of_null, MIB, realloc(no_block(), MIB))
USE(reallocarray, 3300, reallocarray(no_block(), 11, 300))
USE(aligned_alloc, 2560, aligned_alloc(256, 2560))
USE(memalign, 1700, memalign(128, 1700))
USE(valloc, 5000, valloc(5000))

static SITE void use_posix_memalign(void)
{
    void *block = NULL;
    MUST(posix_memalign(&block, 512, 1900) == 0);
    ALLOCATED(block, 1900);
}

static SITE void use_realloc(void)
{
    void *block = MALLOC(100);
    const size_t sizes[] = {104, 9000, 2 * MIB, 8 * MIB, 50};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        block = RESIZED(block, sizes[i]);
}

static void family(void)
{
    use_malloc();
    use_tiny_malloc();
    use_large_malloc();
    use_calloc();
    use_realloc_of_null();
    use_reallocarray();
    use_aligned_alloc();
    use_memalign();
    use_valloc();
    use_posix_memalign();
    use_realloc();
    free(no_block());
}

#ifdef __GLIBC__
USE(pvalloc, 2 * PAGE, pvalloc(2 * PAGE))
USE(empty_malloc, 0, malloc((size_t)no_block()))
USE(strdup, 6, strdup("block"))
#endif

static void glibc_extras(void)
{
#ifdef __GLIBC__
    use_pvalloc();
    use_empty_malloc();
    use_strdup();
#endif
}

static SITE void realloc_to_zero(void)
{
    MUST(!realloc(releasing(MALLOC(2000)), (size_t)no_block()));
}

static SITE void *first_owner(void)
{
    return MALLOC(3000);
}

static SITE void failing_realloc(void)
{
    note_failure(realloc(first_owner(), too_much()));
    note_failure(reallocarray(first_owner(), too_much(), 2));
}

static SITE void failures(void)
{
    errno = 0;
    void *block = malloc(too_much());
    MUST(errno == ENOMEM);
    note_failure(block);
    note_failure(calloc(too_much(), 2));

    /* A failure leaves the out pointer as it was, which must not be taken for a result. */
    void *stale = &stale;
    MUST(posix_memalign(&stale, 64, too_much()) == ENOMEM);
    note_failure(NULL);
    MUST(mmap(NULL, too_much(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
         MAP_FAILED);
}

static SITE void small_failure(void)
{
    void *block = NULL;
    MUST(posix_memalign(&block, 3, 16) == EINVAL);
    note_failure(block);
}

static SITE void edges(void)
{
    const size_t sizes[] = {1, 1023, 1024, 1025, 4095, 4096, 4097};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        MALLOC(sizes[i]);
        free(releasing(ALLOCATED(calloc(sizes[i], 1), sizes[i])));
    }
}

static SITE void realloc_across_edges(void)
{
    const size_t sizes[] = {100, 1023, 1024, 4095, 4096, 9000};
    for (size_t from = 0; from < COUNT_OF(sizes); from++)
        for (size_t to = 0; to < COUNT_OF(sizes); to++)
            RESIZED(MALLOC(sizes[from]), sizes[to]);
}

static SITE void *first_peak(void)
{
    return MALLOC(50000);
}

static SITE void *equal_peak(void)
{
    return MALLOC(50000);
}

static SITE void scratch(void)
{
    for (int i = 0; i < 20; i++)
        free(releasing(MALLOC(2000)));
}

static SITE void lifetimes(void)
{
    void *outer = MALLOC(7000);
    free(releasing(first_peak()));
    scratch();
    free(releasing(equal_peak()));
    free(releasing(outer));
}

static SITE void early(void)
{
    MALLOC(MIB);
}

static SITE void late(void)
{
    MALLOC(2 * MIB);
}

static void half_a_second(void)
{
    usleep(500 * 1000);
}

/* The sizes are random so that a session of them cannot be compressed away. */
static SITE void churn(void)
{
    const int rounds = 100000;
    unsigned seed = 1;
    size_t bytes = 0;
    for (int i = 0; i < rounds; i++) {
        size_t size = KIB + rand_r(&seed) % (64 * KIB);
        free(keep(malloc(size)));
        bytes += size;
    }
    say("count %d\nbytes %zu\n", rounds, bytes);
}

static SITE void small_leak(void)
{
    const size_t count = 100000, size = 64;
    for (size_t i = 0; i < count; i++)
        keep(malloc(size));
    say("bytes %zu\n", count * size);
}

static void ready(void)
{
    pause_at("ready");
}

static void done(void)
{
    pause_at("done");
}

static void exit_7(void)
{
    exit(7);
}

static void *older_block;

static SITE void allocate_older(void)
{
    older_block = keep(malloc(MIB));
}

static SITE void release_older(void)
{
    free(older_block);
}

SCENARIOS(SCENARIO(family), SCENARIO(glibc_extras), SCENARIO(realloc_to_zero),
          SCENARIO(failing_realloc), SCENARIO(failures), SCENARIO(small_failure), SCENARIO(edges),
          SCENARIO(realloc_across_edges), SCENARIO(lifetimes), SCENARIO(early), SCENARIO(late),
          SCENARIO(half_a_second), SCENARIO(churn), SCENARIO(small_leak), SCENARIO(ready),
          SCENARIO(done), SCENARIO(exit_7), SCENARIO(allocate_older), SCENARIO(release_older))
