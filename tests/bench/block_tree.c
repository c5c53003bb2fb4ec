/* block_tree BLOCKS LOST: builds a random tree, and loses LOST further blocks in between. Then it
 * answers each line of its input with seconds: the longest that it could not run since the last
 * line or, if built with LeakSanitizer, what one check for leaks takes. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

struct node {
    struct node *first_child, *next_sibling;
    long payload[10];
};

struct node *tree;

static struct node *new_node(void)
{
    struct node *node = malloc(sizeof *node);
    if (!node)
        err(1, "malloc");
    *node = (struct node){.payload = {random(), random()}};
    return node;
}

static __attribute__((noinline)) void build(long blocks, long lost)
{
    size_t size = blocks * sizeof(struct node *);
    struct node **all =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED)
        err(1, "mmap");
    all[0] = tree = new_node();
    for (long i = 1, step = blocks / (lost + 1); i < blocks; i++) {
        if (i % step == 0 && lost-- > 0)
            new_node()->payload[2] = i;
        struct node *parent = all[random() % i];
        all[i] = new_node();
        all[i]->next_sibling = parent->first_child;
        parent->first_child = all[i];
    }
    munmap(all, size);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Until there is input. */
static double longest_gap(void)
{
    double longest = 0, last = now();
    for (int ready = 0; ready <= 0;) {
        ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1);
        double time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
    }
    return longest;
}

int main(int argc, char **argv)
{
    long blocks = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long lost = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (lost < 0 || blocks < 2 * (lost + 1))
        errx(2, "usage: block_tree BLOCKS LOST");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    build(blocks, lost);
    dprintf(STDOUT_FILENO, "ready\n");
    for (;;) {
        double seconds = longest_gap();
        if (read(STDIN_FILENO, &(char){0}, 1) != 1)
            _exit(0);
        if (__lsan_do_recoverable_leak_check) {
            double start = now();
            __lsan_do_recoverable_leak_check();
            seconds = now() - start;
        }
        dprintf(STDOUT_FILENO, "%f\n", seconds);
    }
}
