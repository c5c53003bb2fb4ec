/* Runs the scenarios that its arguments name: memory that is touched in part, or got unseen. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../truth.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define HELD (48 * MIB)

static char table[HELD];

static void *map(size_t size)
{
    void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    MUST(area != MAP_FAILED);
    madvise(area, size, MADV_NOHUGEPAGE);
    return area;
}

static void fill(void *area, size_t size)
{
    MUST(area);
    keep(memset(area, 1, size));
}

SITE static void untouched_block(void)
{
    static void *volatile block;
    MUST(block = malloc(512 * MIB));
}

SITE static void filled_block(void)
{
    static void *volatile block;
    fill(block = malloc(8 * MIB), 8 * MIB);
}

SITE static void quarter_of_a_mapping(void)
{
    fill((char *)map(64 * MIB) + 8 * MIB, 16 * MIB);
}

SITE static void terabyte(void)
{
    fill(map(MIB * MIB), MIB);
}

SITE static void many_mappings(void)
{
    for (int i = 0; i < 20000; i++)
        fill(map(4 * PAGE), PAGE);
}

SITE static void undumpable(void)
{
    MUST(prctl(PR_SET_DUMPABLE, 0) == 0);
}

SITE static void own_mapping(void)
{
    fill(map(HELD), HELD);
}

SITE static void static_data(void)
{
    fill(table, sizeof table);
}

SITE static void freed_blocks(void)
{
    static void *blocks[HELD / (2 * KIB)];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        fill(blocks[i] = malloc(2 * KIB), 2 * KIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (i % 20)
            free(blocks[i]);
}

SITE static void bypass_libc(void)
{
    long area = syscall(SYS_mmap, NULL, HELD, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    MUST(area != -1);
    fill((void *)area, HELD);
}

static void ready(void)
{
    pause_at("ready");
}

SCENARIOS(SCENARIO(untouched_block), SCENARIO(filled_block), SCENARIO(quarter_of_a_mapping),
          SCENARIO(terabyte), SCENARIO(many_mappings), SCENARIO(undumpable), SCENARIO(own_mapping),
          SCENARIO(static_data), SCENARIO(freed_blocks), SCENARIO(bypass_libc), SCENARIO(ready))
