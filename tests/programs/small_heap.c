/*
 * small_heap NODES [LEAKED [SCATTERED]]: a heap that is mostly blocks under the default threshold.
 * It leaks LEAKED further blocks through one stack, and SCATTERED through 256 stacks of one line.
 */
#include "truth.h"

enum {
    NODE = 64,
    SCRATCH = 48,
    LEVELS = 8
};

static SITE void build_nodes(size_t count)
{
    while (count--)
        keep(malloc(NODE));
}

static SITE void use_scratch(size_t count)
{
    void **list = NULL;
    while (count--) {
        void **link = keep(malloc(SCRATCH));
        *link = list;
        list = link;
    }
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

static SITE void leak_nodes(size_t count)
{
    while (count--)
        keep(malloc(NODE));
}

static SITE void go_left(size_t path, int levels);
static SITE void go_right(size_t path, int levels);

static SITE void scatter(size_t path, int levels)
{
    if (levels)
        (path % 2 ? go_left : go_right)(path / 2, levels - 1);
    else
        keep(malloc(NODE));
}

static SITE void go_left(size_t path, int levels)
{
    scatter(path, levels);
}

static SITE void go_right(size_t path, int levels)
{
    scatter(path, levels);
}

int main(int argc, char **argv)
{
    size_t counts[3] = {0};
    for (int i = 1; i < argc && i <= 3; i++)
        counts[i - 1] = strtoul(argv[i], NULL, 10);
    keep(malloc(MIB));
    build_nodes(counts[0]);
    leak_nodes(counts[1]);
    for (size_t path = 0; path < counts[2]; path++)
        scatter(path, LEVELS);
    use_scratch(counts[0]);
    size_t live = MIB + (counts[0] + counts[1] + counts[2]) * NODE;
    say("live %zu\npeak %zu\n", live, live + counts[0] * SCRATCH);
    return 0;
}
