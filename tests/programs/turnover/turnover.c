/*
 * turnover TICKS LEAKING_TICKS TICK_MS BLOCKS LIBRARY: a program in which nothing lasts but a leak.
 *
 * Each tick it uses new stacks for BLOCKS blocks each, loads a new copy of LIBRARY, and runs a
 * child: a fork, itself, or a new copy of itself. The copies are made in the current folder. It
 * leaks only in the first ticks, and prints each function that leaks with its count, bytes and
 * line.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000L
#define NS_PER_MS 1000000L
#define APART __attribute__((noipa))

enum {
    SMALLEST_BLOCK = 1024, /* memtrace's default threshold */
    LEAKED_BYTES = 5000,
    LIBRARY_BYTES = 7000,
    RETURNING_BYTES = 9000,
    STACKS_PER_TICK = 20,
    STACK_DEPTH = 32,
    LIVE_BLOCKS = 64,
};

static void *blocks[LIVE_BLOCKS];
static long blocks_per_stack = LIVE_BLOCKS;
static int early_line, returning_line;

static uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 32;
}

static void *checked(void *block)
{
    if (!block)
        err(1, "malloc");
    return block;
}

static APART void replace_blocks(void)
{
    for (int i = 0; i < blocks_per_stack; i++) {
        void **block = &blocks[next_random() % LIVE_BLOCKS];
        free(*block);
        *block = checked(malloc(SMALLEST_BLOCK + next_random() % SMALLEST_BLOCK));
    }
}

static void descend(uint32_t path, int depth);

static APART void go_left(uint32_t path, int depth)
{
    descend(path, depth);
}

static APART void go_right(uint32_t path, int depth)
{
    descend(path, depth);
}

/* Each `path` gives another stack. */
static APART void descend(uint32_t path, int depth)
{
    if (!depth)
        replace_blocks();
    else
        (path & 1 ? go_left : go_right)(path >> 1, depth - 1);
}

static APART void early_leak(void)
{
    early_line = __LINE__ + 1;
    memset(checked(malloc(LEAKED_BYTES)), 1, LEAKED_BYTES);
}

static APART void returning_leak(int leaks)
{
    returning_line = __LINE__ + 1;
    void *block = memset(checked(malloc(RETURNING_BYTES)), 1, RETURNING_BYTES);
    if (!leaks)
        free(block);
}

static void copy_file(const char *from, const char *to)
{
    int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_EXCL, 0700);
    ssize_t sent;
    while ((sent = sendfile(out, in, NULL, INT32_MAX)) > 0)
        continue;
    if (sent < 0 || close(in) || close(out))
        err(1, "cannot copy %s to %s", from, to);
}

static APART void use_library(const char *path, long tick, int leaks)
{
    char name[64];
    snprintf(name, sizeof name, "./library-%ld.so", tick);
    copy_file(path, name);
    void *library = dlopen(name, RTLD_NOW);
    if (!library)
        errx(1, "%s", dlerror());
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(library, "library_block");
    void *block = checked(allocate(LIBRARY_BYTES));
    if (!leaks)
        free(block);
    dlclose(library);
    unlink(name);
}

static int be_child(void)
{
    descend(getpid(), STACK_DEPTH);
    return 0;
}

static void run_child(long tick)
{
    char copy[64], *self = "/proc/self/exe";
    snprintf(copy, sizeof copy, "./program-%ld", tick);
    char *path = (char *[]){NULL, self, copy}[tick % 3];
    if (path == copy)
        copy_file(self, copy);
    pid_t pid = -1;
    if (path)
        posix_spawn(&pid, path, NULL, NULL, (char *[]){path, NULL}, environ);
    else if ((pid = fork()) == 0)
        _exit(be_child());
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
        errx(1, "a child has failed");
    if (path == copy)
        unlink(copy);
}

static void sleep_for_tick(struct timespec *end, long ms)
{
    end->tv_nsec += ms * NS_PER_MS;
    end->tv_sec += end->tv_nsec / NS_PER_SECOND;
    end->tv_nsec %= NS_PER_SECOND;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, end, NULL);
}

static APART void work(long tick, long ticks, long leaking_ticks, const char *library)
{
    if (tick < leaking_ticks)
        early_leak();
    /* One stack, which is not used in between. */
    if (tick % (ticks - 1) == 0)
        returning_leak(tick > 0);
    use_library(library, tick, tick == 0);
    for (int i = 0; i < STACKS_PER_TICK; i++)
        descend(next_random(), STACK_DEPTH);
    run_child(tick);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return be_child();
    if (argc != 6 || atol(argv[1]) < 2)
        errx(2, "usage: turnover TICKS LEAKING_TICKS TICK_MS BLOCKS LIBRARY");
    long ticks = atol(argv[1]), leaking_ticks = atol(argv[2]);
    blocks_per_stack = atol(argv[4]);
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    for (long tick = 0; tick < ticks; tick++) {
        work(tick, ticks, leaking_ticks, argv[5]);
        sleep_for_tick(&end, atol(argv[3]));
    }
    /* What is left in them may point into a leaked block. */
    for (int i = 0; i < LIVE_BLOCKS; i++)
        free(blocks[i]);
    memset(blocks, 0, sizeof blocks);
    printf("leaked early_leak %ld %ld turnover.c:%d\n", leaking_ticks, leaking_ticks * LEAKED_BYTES,
           early_line);
    printf("leaked returning_leak 1 %d turnover.c:%d\n", RETURNING_BYTES, returning_line);
    printf("leaked library_block 1 %d library.c:8\n", LIBRARY_BYTES);
    return 0;
}
