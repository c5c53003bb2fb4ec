/* Runs the scenarios that its arguments name. Each makes about AMOUNT of one kind resident. */
#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "../truth.h"

#define AMOUNT (48 * MIB)
#define THREADS 12
#define READ_WRITE (PROT_READ | PROT_WRITE)

static void *volatile kept;
static char *rows[AMOUNT / 208];
static sem_t done;

static void *fill(void *area, size_t size)
{
    MUST(area && area != MAP_FAILED);
    return keep(memset(area, 1, size));
}

/* The last of every `period` blocks stays. */
static inline __attribute__((always_inline)) void leave_holes(char **blocks, size_t count,
                                                              size_t size, size_t period)
{
    for (size_t i = 0; i < count; i++)
        blocks[i] = fill(malloc(size), size);
    for (size_t i = 0; i < count; i++)
        if (i % period != period - 1)
            free(blocks[i]);
}

SITE static void fragment(void)
{
    leave_holes(rows, AMOUNT / 2016, 2000, 20);
}

SITE static void small_holes(void)
{
    leave_holes(rows, COUNT_OF(rows), 200, 10);
}

/* Freeing a mapped block raises the trim threshold to twice its size. */
SITE static void untrimmed_top(void)
{
    free(keep(malloc(30 * MIB)));
    leave_holes(rows, AMOUNT / 2016, 2000, SIZE_MAX);
}

static void trim(void)
{
    malloc_trim(0);
}

SITE static void untouched(void)
{
    static void *volatile reservation;
    reservation = malloc(1024 * MIB);
    MUST(reservation);
}

SITE static void touched(void)
{
    kept = fill(malloc(AMOUNT), AMOUNT);
}

SITE static void tiny(void)
{
    for (size_t i = 0; i < AMOUNT / 32; i++) {
        void **node = malloc(8);
        *node = kept;
        kept = node;
    }
}

static void *stay(void *unused)
{
    sem_post(&done);
    pause();
    return NULL;
}

static void *go_deep(void *then_stay)
{
    char frame[AMOUNT / THREADS];
    fill(frame, sizeof frame);
    if (then_stay)
        return stay(NULL);
    sem_post(&done);
    return NULL;
}

SITE static void *use_arena(void *unused)
{
    size_t count = AMOUNT / THREADS / 3008;
    leave_holes(rows, count, 3000, count);
    return stay(keep(rows[count - 1]));
}

/* One after the other. */
static void start_threads(size_t count, void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    sem_init(&done, 0, 0);
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        MUST(pthread_create(&thread, &attributes, work, argument) == 0);
        while (sem_wait(&done))
            continue;
    }
}

static void stacks(void)
{
    start_threads(THREADS, go_deep, &done);
}

static void *end_at_once(void *unused)
{
    sem_post(&done);
    return NULL;
}

static void idle(void)
{
    start_threads(200, stay, NULL);
}

static void unjoined(void)
{
    start_threads(200, end_at_once, NULL);
}

static void arenas(void)
{
    start_threads(THREADS, use_arena, NULL);
}

static void huge_pages(void)
{
    char *area = mmap(NULL, AMOUNT + 2 * MIB, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(area != MAP_FAILED);
    area += -(uintptr_t)area % (2 * MIB);
    madvise(area, AMOUNT, MADV_HUGEPAGE);
    for (size_t at = 0; at < AMOUNT; at += 2 * MIB)
        area[at] = 1;
}

/* Every page is the kernel's zero page. */
static void only_read(void)
{
    char *area = mmap(NULL, AMOUNT, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(area != MAP_FAILED && !memchr(area, 1, AMOUNT));
}

static void overwrite(void)
{
    fill(kept, AMOUNT);
}

static void copy_on_write(void)
{
    in_child(overwrite);
}

static void map_whole(int fd, int flags)
{
    MUST(ftruncate(fd, AMOUNT) == 0);
    fill(mmap(NULL, AMOUNT, READ_WRITE, flags, fd, 0), AMOUNT);
}

static void shared(void)
{
    map_whole(memfd_create("shared", 0), MAP_SHARED);
}

static void unmapped_memfd(void)
{
    MUST(fallocate(memfd_create("unmapped", 0), 0, 0, AMOUNT) == 0);
}

static void file(void)
{
    map_whole(open("blob", O_RDWR | O_CREAT, 0600), MAP_PRIVATE);
    unlink("blob");
}

static void bss(void)
{
    static char table[AMOUNT];
    fill(table, sizeof table);
}

static void linger(void)
{
    usleep(800000);
}

/* Its data stays in use until just before the exit. */
SITE static void late_clean_up(void)
{
    size_t count = AMOUNT / 2016;
    leave_holes(rows, count, 2000, 1);
    linger();
    for (size_t i = 0; i + 1 < count; i++)
        free(rows[i]);
}

static void ready(void)
{
    pause_at("ready");
}

SCENARIOS(SCENARIO(fragment), SCENARIO(small_holes), SCENARIO(untrimmed_top), SCENARIO(trim),
          SCENARIO(untouched), SCENARIO(touched), SCENARIO(tiny), SCENARIO(stacks), SCENARIO(idle),
          SCENARIO(unjoined), SCENARIO(arenas), SCENARIO(huge_pages), SCENARIO(only_read),
          SCENARIO(copy_on_write), SCENARIO(shared), SCENARIO(unmapped_memfd), SCENARIO(file),
          SCENARIO(bss), SCENARIO(linger), SCENARIO(late_clean_up), SCENARIO(ready))
