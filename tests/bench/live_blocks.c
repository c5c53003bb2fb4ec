/* live_blocks BLOCKS STACKS: allocates BLOCKS small blocks from STACKS distinct call stacks, and
 * exits with all of them live. */
#include <err.h>
#include <stdlib.h>

enum {
    BLOCK_SIZE = 24
};

static void *volatile latest;

/* Each bit of `path` picks one of two calls, so each path has a stack of its own. */
static __attribute__((noinline)) void allocate(long path, long paths)
{
    if (paths == 1) {
        latest = malloc(BLOCK_SIZE);
        if (!latest)
            err(1, "malloc");
    } else if (path % 2) {
        allocate(path / 2, (paths + 1) / 2);
        __asm__ volatile("# odd"); /* keeps the two calls apart, and from becoming jumps */
    } else {
        allocate(path / 2, (paths + 1) / 2);
        __asm__ volatile("# even");
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: live_blocks BLOCKS STACKS");
    long blocks = atol(argv[1]), stacks = atol(argv[2]);
    if (blocks < 1 || stacks < 1)
        errx(2, "each number must be positive");
    for (long block = 0; block < blocks; block++)
        allocate(block % stacks, stacks);
    return 0;
}
