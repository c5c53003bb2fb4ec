/* Runs until there is a file named "stop", and keeps the count of its rounds in "rounds". */
#include <fcntl.h>
#include <sys/mman.h>

#include "truth.h"

#define STATUS 7

static SITE void load_table(void)
{
    keep(malloc(64 * MIB));
}

static SITE void leak_request(void)
{
    keep(malloc(16 * KIB));
}

static SITE void leak_small(void)
{
    for (int i = 0; i < 20; i++)
        keep(malloc(100));
}

static SITE void churn(void)
{
    free(keep(malloc(100 * KIB)));
}

static SITE void map_arena(void)
{
    MUST(mmap(NULL, 3 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
         MAP_FAILED);
}

static SITE void hostile(void) __asm__("\"evil\033]2;owned\007\xff\xe6\xbc\xa2\"");

static void serve(void)
{
    pause_at("\033[1mready\033[0m");
    load_table();
    map_arena();
    hostile();
    int counter = open("rounds", O_WRONLY | O_CREAT, 0644);
    for (long round = 1; access("stop", F_OK) != 0; round++) {
        leak_request();
        leak_small();
        churn();
        MUST(pwrite(counter, &round, sizeof round, 0) == sizeof round);
        usleep(5000);
    }
    say("goodbye\n");
    exit(STATUS);
}

static void with_child(void)
{
    MUST(fork() >= 0);
    serve();
}

#line 1 "\033[2Jtwo\nlines.c"
static SITE void hostile(void)
{
    keep(malloc(5 * MIB));
}

SCENARIOS(SCENARIO(serve), SCENARIO(with_child))
