/*
 * Puts glibc's malloc into each of its states. It pauses before and after, and then says what it
 * holds by its own count, and what malloc has in use by mallinfo().
 */
#include <malloc.h>
#include <sys/mman.h>

#include "truth.h"

#define SLOTS 30000
#define THREADS 3
#define LARGEST_CACHED 1032

static void *slots[SLOTS];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static size_t cached_bytes;
static void (*work)(void);

static void **hold(void *block)
{
    MUST(block && used < SLOTS);
    slots[used] = block;
    return &slots[used++];
}

static void drop(void **slot)
{
    free(*slot);
    *slot = NULL;
}

/* Leaves chunks in the tcache, the fastbins and the other bins. */
static void mixed(void)
{
    static unsigned seed = 1;
    size_t first = used;
    for (size_t i = 0; i < 4000; i++) {
        size_t size = rand_r(&seed) % (i % 50 ? i % 3 ? 120 : 1200 : 20000);
        hold(i % 97 ? malloc(size) : memalign(64 << i % 5, size));
    }
    /* As large as a tcache, and as empty. */
    hold(calloc(1, 640));
    for (size_t i = 0; i < 3000; i++)
        drop(&slots[first + rand_r(&seed) % 4000]);
}

static void long_fastbin(void)
{
    size_t first = used;
    for (size_t i = 0; i < 20000; i++)
        hold(malloc(40));
    for (size_t i = 0; i < 15000; i++)
        drop(&slots[first + i * 7 % 20000]);
}

static void mapped(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    for (size_t i = 0; i < 12; i++) {
        hold(malloc(200 * KIB + i));
        void **aligned = hold(memalign(32 << i, 600 * KIB));
        if (i % 2)
            *aligned = realloc(*aligned, i % 4 == 1 ? 300 * KIB : 2 * MIB);
        /* A neighbour, with which the kernel merges the mappings. */
        char *own =
            mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(own, 1, 3 * PAGE);
    }
    char *split = *hold(valloc(MIB));
    MUST(mprotect(split + 4 * PAGE, PAGE, PROT_READ) == 0);
}

static void false_header(void)
{
    mapped();
    size_t *own = mmap(NULL, 45 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    own[1] = 45 * PAGE | 2;
}

static void fill(size_t count)
{
    for (size_t i = 0; i < count; i++)
        hold(malloc(100 * KIB + 16 * (i % 7)));
}

/* More than one heap of a secondary arena holds. */
static void large(void)
{
    fill(800);
    mixed();
}

static void foreign_sbrk(void)
{
    for (size_t i = 1; i < 4; i++) {
        memset(sbrk(5001 * i), 0x21, 5001 * i);
        fill(5);
        mixed();
    }
}

static void blocked_brk(void)
{
    char *next = (char *)sbrk(0) + 16 * PAGE;
    next -= (uintptr_t)next % PAGE;
    MUST(mmap(next, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == next);
    fill(50);
    mixed();
}

static void overflow(void)
{
    char *block = *hold(malloc(2000));
    hold(malloc(2000));
    mixed();
    memset(block, 'x', malloc_usable_size(block) + 8);
    say("damaged %p\n", block + 2008);
}

static void write_after_free(void)
{
    mixed();
    void *block = malloc(40);
    free(malloc(40));
    for (size_t i = 0; i < 7; i++)
        hold(malloc(40));
    free(keep(block));
    memset(block, 'x', 8);
    say("damaged %p\n", block);
}

static size_t bytes_in_use(void)
{
    /* mallinfo2() gives the same figures, but only since glibc 2.33. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    struct mallinfo info = mallinfo();
    return (size_t)info.uordblks + info.hblkhd;
}

/* What is in the tcache counts as in use, so taking it out changes nothing. */
static void measure_tcache(void)
{
    for (size_t size = 24; size <= LARGEST_CACHED; size += 16)
        for (size_t before = bytes_in_use(); keep(malloc(size)) && bytes_in_use() == before;)
            cached_bytes += size + 8;
}

static void in_turn(void (*step)(void))
{
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&lock);
    step();
    pthread_mutex_unlock(&lock);
    pthread_barrier_wait(&barrier);
}

static void start_arena(void)
{
    free(keep(malloc(1)));
}

static void *worker(void *unused)
{
    in_turn(start_arena);
    in_turn(work);
    in_turn(measure_tcache);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(mixed),        SCENARIO(long_fastbin), SCENARIO(mapped),
        SCENARIO(false_header), SCENARIO(large),        SCENARIO(foreign_sbrk),
        SCENARIO(blocked_brk),  SCENARIO(overflow),     SCENARIO(write_after_free)};
    MUST(argc == 3);
    work = find_scenario(scenarios, COUNT_OF(scenarios), argv[1])->run;
    unsigned threads = strcmp(argv[2], "threads") == 0 ? THREADS : 0;
    pthread_barrier_init(&barrier, NULL, threads + 1);
    pthread_t thread;
    for (unsigned i = 0; i < threads; i++)
        MUST(pthread_create(&thread, NULL, worker, NULL) == 0);
    in_turn(start_arena);
    pause_at("before");
    in_turn(work);
    size_t count = 0, bytes = 0;
    for (size_t i = 0; i < used && work != overflow; i++) {
        count += slots[i] != NULL;
        bytes += malloc_usable_size(slots[i]);
    }
    say("holds %zu %zu\n", count, bytes);
    pause_at("after");
    size_t in_use = bytes_in_use();
    in_turn(measure_tcache);
    say("mallinfo %zu\n", in_use - cached_bytes);
    _exit(0);
}
