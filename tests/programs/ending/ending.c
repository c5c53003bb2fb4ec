/* Loses some blocks, keeps others, and ends in each of the ways that a process can. */
#include <signal.h>

#include "wipe_stack.h"

#define BLOCKS 40
#define BLOCK_BYTES (50 * KIB)
#define NODES 3000000

struct node {
    struct node *next;
};

void *kept_blocks[BLOCKS];
struct node *nodes;

static SITE void *filled(void *block)
{
    return memset(block, 1, BLOCK_BYTES);
}

static SITE void retain(void)
{
    for (int i = 0; i < BLOCKS; i++)
        kept_blocks[i] = filled(malloc(BLOCK_BYTES));
}

static SITE void drop_blocks(void)
{
    for (int i = 0; i < BLOCKS; i++)
        filled(malloc(BLOCK_BYTES));
}

/* A register or a dead frame may keep the last block's address. */
static SITE void lose(void)
{
    drop_blocks();
    free(filled(malloc(BLOCK_BYTES)));
    wipe_stack();
}

/* Each address is used many times, and last by retain(). */
static SITE void churn(void)
{
    for (int round = 0; round < 300; round++) {
        for (int i = 0; i < BLOCKS; i++)
            kept_blocks[i] = malloc(BLOCK_BYTES);
        for (int i = 0; i < BLOCKS; i++)
            free(kept_blocks[i]);
    }
}

static void *hold_on_stack(void *started)
{
    void *volatile block = malloc(4 * MIB);
    pthread_barrier_wait(started);
    while (block)
        pause();
    return NULL;
}

static void thread(void)
{
    static pthread_barrier_t started;
    pthread_t holder;
    pthread_barrier_init(&started, NULL, 2);
    MUST(pthread_create(&holder, NULL, hold_on_stack, &started) == 0);
    pthread_barrier_wait(&started);
}

static void run_child(void (*work)(void))
{
    pid_t child = fork();
    if (!child) {
        if (work)
            work();
        _exit(0);
    }
    say("child %d\n", child);
    MUST(waitpid(child, NULL, 0) == child);
}

static void children(void)
{
    run_child(NULL);
    run_child(lose);
}

/* So that its snapshot takes a while. */
static void many_nodes(void)
{
    for (int i = 0; i < NODES; i++) {
        struct node *node = malloc(sizeof *node);
        node->next = nodes;
        nodes = node;
    }
}

/* Makes small processes for as long as a large child takes to exit, and counts them. */
static void beside_large_exit(void)
{
    int ends[2];
    char byte;
    MUST(pipe(ends) == 0);
    pid_t large = fork();
    if (!large) {
        many_nodes();
        _exit(write(ends[1], "", 1) != 1);
    }
    MUST(read(ends[0], &byte, 1) == 1);
    int status, count = 0;
    for (; waitpid(large, &status, WNOHANG) == 0; count++)
        run_child(lose);
    MUST(status == 0);
    say("meanwhile %d\n", count);
}

static void ready(void)
{
    pause_at("ready");
}

static void done(void)
{
    pause_at("done");
}

static void exit_3(void)
{
    exit(3);
}

static void crash(void)
{
    raise(SIGSEGV);
}

SCENARIOS(SCENARIO(retain), SCENARIO(lose), SCENARIO(churn), SCENARIO(thread), SCENARIO(children),
          SCENARIO(beside_large_exit), SCENARIO(many_nodes), SCENARIO(ready), SCENARIO(done),
          SCENARIO(exit_3), SCENARIO(abort), SCENARIO(crash))
