/* Does one of each thing that the debugger stops at, and counts in `stage` how far it has got. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noipa))
#define MIB (1 << 20)
#define STATUS 7
#define WORKERS 4
#define ROUNDS 5

volatile int32_t stage;
void *volatile table, *volatile kept;

static SITE void churn(int rounds)
{
    for (int i = 0; i < rounds; i++)
        free(kept = malloc(24 + i % 64));
}

static SITE void load_table(void)
{
    stage = 1;
    table = malloc(12 * MIB);
    stage = 2;
}

static SITE void make_note(void)
{
    stage = 3;
    kept = strdup("a note");
    stage = 4; /* the marked line */
}

static SITE void drop_table(void)
{
    stage = 5;
    free(table);
    stage = 6;
}

static SITE void overreach(size_t size)
{
    kept = malloc(size);
    stage = 7;
}

static SITE void fill_cache(void)
{
    for (stage = 100; stage < 150; stage++)
        kept = malloc(MIB);
}

static SITE void map_arena(void)
{
    kept = mmap(NULL, 3 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stage = 200;
}

static SITE void handle_request(void)
{
    free(malloc(7777));
}

static void *work(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < ROUNDS; i++)
        handle_request();
    return unused;
}

static void run_workers(void)
{
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    if (!fork()) {
        handle_request();
        _exit(0);
    }
    wait(NULL);
}

static SITE void crash(void)
{
    *(volatile int *)((char *)kept + 16) = 1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "threads")) {
        run_workers();
    } else if (!strcmp(mode, "crash")) {
        crash();
    } else if (!strcmp(mode, "plugin")) {
        kept = dlopen("libfirst.so", RTLD_NOW);
    } else if (!strcmp(mode, "serve")) {
        for (load_table(); access("stop", F_OK) != 0; usleep(2000))
            handle_request();
    } else {
        churn(200000);
        load_table();
        make_note();
        drop_table();
        overreach(SIZE_MAX / 4);
        fill_cache();
        map_arena();
    }
    printf("finished at stage %d\n", stage);
    return STATUS;
}
