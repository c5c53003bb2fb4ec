/* Prints the processor time, in ns, of a store to a block and of a system call. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BLOCK_BYTES 65536

static __attribute__((noipa)) char *make_block(void)
{
    char *block = malloc(BLOCK_BYTES);
    __asm__ volatile("" : "+r"(block));
    return block;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
    char *block = make_block();
    double start = now();
    for (long i = 0; i < count; i++)
        ((volatile char *)block)[i * 64 % BLOCK_BYTES] = 1;
    double middle = now();
    for (long i = 0; i < count; i++)
        syscall(SYS_getpid);
    printf("%f %f\n", (middle - start) / (double)count, (now() - middle) / (double)count);
    free(block);
    return 0;
}
