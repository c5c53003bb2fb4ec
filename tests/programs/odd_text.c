/*
 * Puts text that a page, spreadsheet, query or terminal might act on wherever a program can: in
 * its functions' names, source paths, marks, ranges, owners and devices.
 *
 * Function N keeps (N + 1) * 4 KiB of heap in each of five steps, and as much of a pool once;
 * twice that if there is any argument. With `--pause` it waits at its end. No compiler takes such
 * names, so the build runs `--respell`, which prints a copy of the program that has them.
 */
#include <fcntl.h>
#include <memtrace.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "truth.h"

#define STEPS 5
#define BLOCK (4 * KIB)
#define DEVICE "=1+1\033[2J</script>"

static const char *const TEXTS[] = {
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)><!--&amp;",
    "=cmd()",
    "+1+1",
    "-2+3",
    "@SUM(1,2)",
    " =1+1",
    "\t=1+1",
    "a\",=1+1,\"b;=2+2;'c",
    "'); DROP TABLE memscope_dump;--",
    "\033]0;title\a\033[2J\302\2332J\177",
    "two\r\n=1+1\nlines",
    "bad \377\303 größe 漢字",
    "%s%n $(id) `id` \\ ${HOME}",
    "\342\200\256desrever\342\200\250line", /* NOLINT(misc-misleading-bidirectional) */
};

static char arena[4 * MIB];
static size_t arena_used;

/* Long enough for any of the texts to take its place. */
#define NAME(letter) room_for_a_name_that_no_compiler_would_take_##letter
#define SPELT(name) #name
#define SPELLING(name) SPELT(name)
#define EACH(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l) X(m) X(n) X(o)
#define DECLARE(letter) SITE static void NAME(letter)(const char *text, size_t size, int step);
#define LIST(letter) NAME(letter),
#define DEFINE(letter)                                                     \
    SITE static void NAME(letter)(const char *text, size_t size, int step) \
    {                                                                      \
        memtrace_mark(text);                                               \
        memtrace_range_push(text);                                         \
        MUST(keep(malloc(size)));                                          \
        if (step == 1) {                                                   \
            memtrace_pool_allocate(DEVICE, arena + arena_used, size);      \
            memtrace_set_owner(arena + arena_used, text);                  \
            arena_used += size;                                            \
        }                                                                  \
        memtrace_range_pop();                                              \
    }

EACH(DECLARE)
static void (*const FUNCTIONS[])(const char *, size_t, int) = {EACH(LIST)};
_Static_assert(COUNT_OF(FUNCTIONS) == COUNT_OF(TEXTS), "a function for each text");

static void respell(void)
{
    int file = open("/proc/self/exe", O_RDONLY);
    struct stat status;
    MUST(fstat(file, &status) == 0);
    char *copy = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++) {
        char name[] = SPELLING(NAME(_));
        name[sizeof name - 2] = (char)('a' + i);
        for (char *at; (at = memmem(copy, status.st_size, name, sizeof name));)
            memcpy(at, TEXTS[i], strlen(TEXTS[i]) + 1);
    }
    MUST(fwrite(copy, status.st_size, 1, stdout) == 1);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "--respell")) {
        respell();
        return 0;
    }
    for (int step = 1; step <= STEPS; step++) {
        for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
            FUNCTIONS[i](TEXTS[i], (i + 1) * BLOCK * (argc > 1 ? 2 : 1), step);
        memtrace_step();
        usleep(2000);
    }
    if (argc > 1 && !strcmp(argv[1], "--pause"))
        pause_at("done");
    return 0;
}

#line 1 "/odd/=1+1,\"'\033[2J\n\377<b>.c"
EACH(DEFINE)
