/* Leaves known blocks, values and stacks for the debugger, and calls look_here() to be stopped. */
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEEN __attribute__((noipa))
#define PLACED_AT ((void *)0x20000000)
#define PLACED_BYTES (1 << 20)

uint16_t halves[] = {0x3c00, 0xc100, 0x7bff, 0x0001, 0x7c00};
uint16_t brain_floats[] = {0x3f80, 0xc049};
double doubles[] = {0.1, -1e300};
int64_t longs[] = {INT64_MIN, -1, 7};
char greeting[] = "red\033[31m\nline";
float *weights;
char *stale, *moved, *unmapped, *last_page;
atomic_int churners;

SEEN void look_here(void);
SEEN void look_here(void)
{
    __asm__ volatile("nop");
}

SEEN static void make_weights(void)
{
    weights = malloc(3 << 20); /* the weights */
    for (int i = 0; i < 8; i++)
        weights[i] = (float)i + 0.1F;
}

SEEN static void make_others(void)
{
    stale = malloc(50000); /* the stale block */
    moved = malloc(70000);
    unmapped = mmap(NULL, 16384, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    last_page = unmapped + 4096;
}

SEEN static void *drop_others(void *unused)
{
    char *volatile old = moved;
    if (!realloc(old, 2 << 20)) /* the move */
        abort();
    free(stale);                   /* the early free */
    munmap(unmapped + 8192, 4096); /* the hole */
    return unused;
}

SEEN static void *churn(void *unused)
{
    churners++;
    for (size_t size = 1;; size = size * 5 % 8191) {
        free(realloc(malloc(size), 2 * size));
        munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    return unused;
}

/* As a runtime loads a kernel: the file's bytes go into memory that names no file. */
SEEN static void run_placed(const char *path)
{
    char *code = mmap(PLACED_AT, PLACED_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (code != PLACED_AT || read(open(path, O_RDONLY), code, PLACED_BYTES) <= 0)
        abort();
    look_here();
    void *(*kernel)(void *(*)(size_t)) = (void *)(code + ((Elf64_Ehdr *)code)->e_entry);
    stale = kernel(malloc);
}

int main(int count, char **arguments)
{
    pthread_t thread;
    if (count > 2 && !strcmp(arguments[1], "place")) {
        run_placed(arguments[2]);
    } else if (count > 1 && !strcmp(arguments[1], "churn")) {
        for (int i = 0; i < 3; i++)
            pthread_create(&thread, NULL, churn, NULL);
        while (churners < 3)
            usleep(1000);
        for (int i = 0; i < 1000; i++) {
            usleep(500);
            look_here();
        }
    } else {
        make_weights();
        make_others();
        pthread_create(&thread, NULL, drop_others, NULL);
        pthread_join(thread, NULL);
    }
    look_here();
    puts("finished");
    return 0;
}
