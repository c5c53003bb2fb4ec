/* Ranges of pages. A scenario prints how many of its bytes are live when it ends. */
#include <fcntl.h>
#include <sys/mman.h>

#include "truth.h"

#define GIB (KIB * MIB)
#define OPEN (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define MAP(address, size, access, flags) mapped(mmap(address, size, access, flags, -1, 0))

static char *mapped(void *range)
{
    MUST(range != MAP_FAILED);
    return range;
}

static void live_pages(size_t count)
{
    say("live %zu\n", count * PAGE);
}

static SITE void hole(void)
{
    MUST(munmap(MAP(NULL, 10 * PAGE, OPEN, PRIVATE) + 4 * PAGE, 2 * PAGE) == 0);
    live_pages(8);
}

static SITE void part_of_a_page(void)
{
    MAP(NULL, PAGE + 1, OPEN, PRIVATE);
    MUST(munmap(MAP(NULL, 3 * PAGE, OPEN, PRIVATE), 1) == 0);
    live_pages(4);
}

static SITE void fixed_inside(void)
{
    MAP(MAP(NULL, 10 * PAGE, OPEN, PRIVATE) + 2 * PAGE, 3 * PAGE, OPEN, PRIVATE | MAP_FIXED);
    live_pages(10);
}

static SITE void one_unmap_of_several(void)
{
    char *start = MAP(NULL, 12 * PAGE, PROT_NONE, PRIVATE);
    for (size_t i = 0; i < 3; i++)
        MAP(start + 4 * i * PAGE, 3 * PAGE, OPEN, PRIVATE | MAP_FIXED);
    MUST(munmap(start + PAGE, 8 * PAGE) == 0);
    live_pages(3);
}

static SITE void remap_larger(void)
{
    mapped(mremap(MAP(NULL, 10 * PAGE, OPEN, PRIVATE), 10 * PAGE, 500 * PAGE, MREMAP_MAYMOVE));
    live_pages(500);
}

static SITE void remap_smaller(void)
{
    mapped(mremap(MAP(NULL, 10 * PAGE, OPEN, PRIVATE), 10 * PAGE, 4 * PAGE, 0));
    live_pages(4);
}

static SITE void remap_onto_another(void)
{
    char *from = MAP(NULL, 4 * PAGE, OPEN, PRIVATE), *to = MAP(NULL, 10 * PAGE, OPEN, PRIVATE);
    mapped(mremap(from, 4 * PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to));
    live_pages(10);
}

static SITE void opened_later(void)
{
    char *start = MAP(NULL, 100 * PAGE, PROT_NONE, PRIVATE);
    MUST(mprotect(start + 10 * PAGE, 5 * PAGE, OPEN) == 0);
    MUST(mprotect(start + 12 * PAGE, 5 * PAGE, OPEN) == 0);
    live_pages(7);
}

static SITE void program_break(void)
{
    char *start = sbrk(0);
    MUST(sbrk(20 * PAGE) == start);
    MUST(brk(start + 15 * PAGE) == 0);
    live_pages(15);
}

static int sized(int file, size_t size)
{
    MUST(file >= 0 && ftruncate(file, (off_t)size) == 0);
    return file;
}

static SITE void file_on_top(void)
{
    char *start = MAP(NULL, 10 * PAGE, OPEN, PRIVATE);
    int file = open("/proc/self/exe", O_RDONLY);
    mapped(mmap(start, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0));
    live_pages(8);
}

static SITE void not_in_use(void)
{
    mapped(mmap(NULL, GIB, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0));
    MAP(NULL, GIB, PROT_NONE, PRIVATE);
    MALLOC(MIB);
}

/* Stays long enough for several readings of the process's memory. */
static void resident(void)
{
    memset(MAP(NULL, 256 * MIB, OPEN, PRIVATE), 1, 32 * MIB);
    usleep(500 * 1000);
}

static int shared_file;

static SITE void map_shared(void)
{
    memset(mapped(mmap(NULL, 8 * MIB, OPEN, MAP_SHARED, shared_file, 0)), 1, PAGE);
}

static void share(int file)
{
    shared_file = sized(file, 8 * MIB);
    map_shared();
    in_child(map_shared);
    in_child(map_shared);
}

static void memfd(void)
{
    share(memfd_create("shared", 0));
}

static void dev_shm(void)
{
    char path[] = "/dev/shm/memtrace-test-XXXXXX";
    share(mkstemp(path));
    unlink(path);
}

SCENARIOS(SCENARIO(hole), SCENARIO(part_of_a_page), SCENARIO(fixed_inside),
          SCENARIO(one_unmap_of_several), SCENARIO(remap_larger), SCENARIO(remap_smaller),
          SCENARIO(remap_onto_another), SCENARIO(opened_later), SCENARIO(program_break),
          SCENARIO(file_on_top), SCENARIO(not_in_use), SCENARIO(resident), SCENARIO(memfd),
          SCENARIO(dev_shm))
