/* sprawl STACKS ROUNDS CHILDREN: gives a report more than a page can hold.
 *
 * In each round it replaces one block from each of STACKS call stacks. Halfway, spike() holds
 * SPIKE_BYTES for one event. Then each child leaves a block from each of CHILD_STACKS stacks. */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SPIKE_BYTES = 123456789,
    CHILD_STACKS = 20,
    DEPTH = 10,
    MOST_STACKS = 100000,
};

typedef void *branch(uint32_t path, int depth, size_t size);
static branch *const BRANCHES[8];

/* Each three bits of `path` choose the next function. */
#define BRANCH(name)                                                                 \
    static __attribute__((noipa)) void *name(uint32_t path, int depth, size_t size)  \
    {                                                                                \
        return depth ? BRANCHES[path % 8](path / 8, depth - 1, size) : malloc(size); \
    }

BRANCH(parse_request)
BRANCH(load_settings)
BRANCH(build_index)
BRANCH(merge_results)
BRANCH(encode_reply)
BRANCH(visit_children)
BRANCH(copy_record)
BRANCH(grow_buffer)

static branch *const BRANCHES[8] = {parse_request, load_settings,  build_index, merge_results,
                                    encode_reply,  visit_children, copy_record, grow_buffer};

/* An odd factor gives every stack a path of its own, and scatters them. */
static __attribute__((noipa)) void *allocate(uint32_t stack, uint32_t round)
{
    uint32_t path = stack * 2654435761U;
    return parse_request(path, DEPTH, 16 + (path >> 8) * (round + 1) % 499);
}

static __attribute__((noipa)) void spike(void)
{
    free(malloc(SPIKE_BYTES));
}

int main(int argc, char **argv)
{
    static void *blocks[MOST_STACKS];
    if (argc != 4 || atoi(argv[1]) > MOST_STACKS)
        errx(2, "usage: sprawl STACKS ROUNDS CHILDREN");
    int stacks = atoi(argv[1]), rounds = atoi(argv[2]), children = atoi(argv[3]);
    for (int round = 0; round < rounds; round++) {
        if (round == rounds / 2)
            spike();
        for (int stack = 0; stack < stacks; stack++) {
            free(blocks[stack]);
            blocks[stack] = allocate(stack, round);
        }
    }
    for (int child = 0; child < children; child++) {
        if (fork() == 0) {
            for (int stack = 0; stack < CHILD_STACKS; stack++)
                blocks[stack] = allocate(child * CHILD_STACKS + stack, 0);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
