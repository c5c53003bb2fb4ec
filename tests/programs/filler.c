/* Fills its cgroup in the ways that its arguments name. Run it only under a small limit. */
#include <fcntl.h>

#include "truth.h"

#define PAGE_OF_LOG (64 * 1024)

static char *history[1 << 16];
static size_t count;

SITE static void remember(void)
{
    MUST(count < sizeof history / sizeof *history);
    MUST(history[count] = malloc(PAGE_OF_LOG));
    keep(memset(history[count++], 1, PAGE_OF_LOG));
}

static void leak(size_t bytes, useconds_t pause)
{
    for (size_t i = 0; i < bytes / PAGE_OF_LOG; i++) {
        remember();
        if (i % 8 == 0)
            usleep(pause);
    }
}

static void leak_to_the_end(void)
{
    leak(4000 * MIB, 5000);
}

static void leak_a_while(void)
{
    leak(24 * MIB, 30000);
}

static void hold(void)
{
    leak(40 * MIB, 0);
}

SITE static void spike(void)
{
    char *block = malloc(512 * MIB);
    MUST(block);
    keep(memset(block, 1, 512 * MIB));
}

/* Page cache, which the kernel reclaims. */
static void write_files(void)
{
    static char page[MIB];
    const char *disk = getenv("DISK");
    int file = disk ? open(disk, O_WRONLY) : open("/var/tmp", O_TMPFILE | O_WRONLY, 0600);
    for (int i = 0; i < 96; i++) {
        MUST(write(file, page, sizeof page) == sizeof page);
        usleep(5000);
    }
}

static void ready(void)
{
    pause_at("ready");
}

SCENARIOS(SCENARIO(leak_to_the_end), SCENARIO(leak_a_while), SCENARIO(hold), SCENARIO(spike),
          SCENARIO(write_files), SCENARIO(ready))
