/* For `memtrace check`: `gated ACTION NUMBER [ACTION NUMBER]...` does each in turn. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../truth.h"

#define SMALL_BLOCK 96
#define ROUNDS 200

static SITE void leak_small(size_t mebibytes)
{
    for (size_t i = 0; i < mebibytes * MIB / SMALL_BLOCK; i++)
        keep(malloc(SMALL_BLOCK));
}

static SITE void leak_at_depth(size_t depth) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        leak_at_depth(depth - 1);
    else
        keep(malloc(64 * KIB)); /* many stacks */
}

/* Each of its stacks holds less than one call of `leak`. */
static SITE void leak_widely(size_t stacks)
{
    for (size_t depth = 0; depth < stacks; depth++)
        leak_at_depth(depth);
}

static SITE void leak(size_t mebibytes)
{
    keep(memset(malloc(mebibytes * MIB), 1, mebibytes * MIB));
}

static SITE void borrow(size_t mebibytes)
{
    free(keep(memset(malloc(mebibytes * MIB), 1, mebibytes * MIB)));
}

/* It releases everything at the end. */
static SITE void grow(size_t mebibytes)
{
    void *blocks[ROUNDS];
    size_t size = mebibytes * MIB / ROUNDS;
    for (size_t i = 0; i < ROUNDS; i++) {
        blocks[i] = keep(memset(malloc(size), 1, size));
        usleep(5000);
    }
    for (size_t i = 0; i < ROUNDS; i++)
        free(blocks[i]);
}

static SITE void work(size_t mebibytes)
{
    void *table = keep(memset(malloc(mebibytes * MIB), 1, mebibytes * MIB));
    for (size_t i = 0; i < ROUNDS; i++) {
        free(keep(malloc(64 * KIB)));
        usleep(5000);
    }
    free(table);
}

static SITE void reserve(size_t mebibytes)
{
    MUST(mmap(NULL, mebibytes * MIB, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED);
}

static SITE void map(size_t mebibytes)
{
    MUST(mmap(NULL, mebibytes * MIB, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
}

/* It bypasses libc's mmap. */
static void hide(size_t mebibytes)
{
    MUST(syscall(SYS_mmap, NULL, mebibytes * MIB, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != -1);
}

static void die(size_t number)
{
    MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    signal((int)number, SIG_DFL);
    raise((int)number);
}

/* A child does the rest. */
static void hand_over(size_t status)
{
    pid_t child = fork();
    MUST(child >= 0);
    if (!child)
        return;
    MUST(waitpid(child, NULL, 0) == child);
    exit((int)status);
}

static const struct {
    const char *name;
    void (*run)(size_t number);
} ACTIONS[] = {
    {"small", leak_small}, {"wide", leak_widely}, {"leak", leak},       {"borrow", borrow},
    {"grow", grow},        {"work", work},        {"reserve", reserve}, {"map", map},
    {"hide", hide},        {"die", die},          {"fork", hand_over},
};

int main(int argc, char **argv)
{
    for (int word = 1; word + 1 < argc; word += 2) {
        size_t action = 0;
        while (strcmp(ACTIONS[action].name, argv[word]) != 0)
            MUST(++action < COUNT_OF(ACTIONS));
        ACTIONS[action].run(strtoul(argv[word + 1], NULL, 10));
    }
    return 0;
}
