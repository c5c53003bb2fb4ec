/*
 * A double of a JIT compiler. It allocates from two copies of generated code, and writes a perf map
 * in which they have the name given. With no name it writes none; with a second argument it waits
 * for input before it ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 16; ret */
static const unsigned CODE[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif
typedef void *generated(size_t size, void *(*allocate)(size_t));

static void write_map(const char *area, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        exit(1);
    fprintf(map, "\nno entry\n%lx\n%lx 40 replaced\n", (long)area, (long)area);
    fprintf(map, "0 1 %0*d\n", 100000, 0);
    for (long copy = 0; copy < 2; copy++)
        fprintf(map, "%#lx %zx %s\n", (long)area + copy * 32, sizeof CODE, name);
    fprintf(map, "%lx 40 still being writ", (long)area);
    fclose(map);
    printf("%s\n", path);
    fflush(stdout);
}

int main(int count, char **arguments)
{
    char *area = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return 1;
    if (count > 1)
        write_map(area, arguments[1]);
    for (long copy = 0; copy < 2; copy++)
        memcpy(area + copy * 32, CODE, sizeof CODE);
    __builtin___clear_cache(area, area + 64);
    for (long copy = 0; copy < 2; copy++)
        ((generated *)(area + copy * 32))(1 << 20, malloc);
    return count > 2 && getchar() == '!';
}
