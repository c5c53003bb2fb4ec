/*
 * tests/gpu/reverse.cu, played on the doubles of libcuda and the Sanitizer library. It never
 * synchronises. Usage: CUBIN LAUNCHES EVENT, then the offsets of the kernel's five accesses. EVENT
 * is a Sanitizer function that fails, "graph", "damage", "wait" (after the first launch) or "none".
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "../truth.h"
#include "abi/announcement.h"
#include "abi/device_spool.h"
#include "sanitizer_double.h"

#define GLOBAL SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS
#define SHARED SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS
#define READ SANITIZER_MEMORY_DEVICE_FLAG_READ
#define WRITE SANITIZER_MEMORY_DEVICE_FLAG_WRITE
#define THREADS 48

static CUdeviceptr from, to, counts;
static uint64_t offsets[5];

static void reverse(void)
{
    for (size_t i = 0; i < THREADS; i++) {
        threadIdx = (struct double_index){i % 4, i / 4 % 2, 0};
        blockIdx = (struct double_index){i / 8 % 2, i / 16, 0};
        double_access(GLOBAL, offsets[0], from + 4 * i, READ);
        double_access(GLOBAL, offsets[0], from, READ | SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH);
        double_access(SHARED, offsets[1], 4 * (i % 8), WRITE);
        double_access(SHARED, offsets[2], 4 * (7 - i % 8), READ);
        double_access(GLOBAL, offsets[3], to + 4 * i, WRITE);
        double_access(GLOBAL, offsets[4], counts + 4 * i, READ | WRITE);
    }
}

/* Files 1 to 4: one that claims too much, a link, a FIFO, and none. */
static void announce_damaged_files(void)
{
    char *tool = getenv("CUDA_INJECTION64_PATH");
    announcement_hook *announce = dlsym(dlopen(tool, RTLD_NOW), "memtrace_announce_stackless");
    MUST(!chdir(dirname(tool)) && !chdir(SPOOL_FOLDER));
    struct spooled_launch head = {.made = UINT64_MAX, .stored = UINT64_C(1) << 59};
    MUST(write(creat("0000000000000001", 0600), &head, sizeof head) == sizeof head);
    MUST(write(creat("sound", 0600), &(struct spooled_launch){0}, sizeof head) == sizeof head);
    MUST(!symlink("sound", "0000000000000002") && !mkfifo("0000000000000003", 0600));
    for (uint64_t id = 1; id <= 4; id++)
        announce(ANNOUNCE_DEVICE_ACCESSES, BY_MEMTRACE, NULL, id, 0, 0);
}

int main(int argc, char **argv)
{
    static char cubin[MIB];
    MUST(argc == 4 + COUNT_OF(offsets));
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        offsets[i] = strtoull(argv[4 + i], NULL, 0);
    ssize_t size = read(open(argv[1], O_RDONLY), cubin, sizeof cubin);
    MUST(size >= 0);
    double_start(argv[3]);
    double_load_module(cubin, size);
    MUST(!cuMemAlloc(&from, THREADS * sizeof(float)) && !cuMemAlloc(&to, THREADS * sizeof(float)) &&
         !cuMemAlloc(&counts, THREADS * sizeof(unsigned)));
    say("from %llu\nto %llu\ncounts %llu\n", from, to, counts);

    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        double_launch("_Z7reversePKfPfPj", reverse);
        if (!strcmp(argv[3], "wait")) {
            pause_at("waiting");
            argv[3] = "none";
        }
    }
    if (!strcmp(argv[3], "graph"))
        double_launch_graph();
    if (!strcmp(argv[3], "damage"))
        announce_damaged_files();
    MUST(!cuLaunchKernel(NULL, 2, 3, 1, 4, 2, 6, 7, CU_STREAM_LEGACY, (void *[]){&from}, NULL));
    MUST(!cuMemFree(from) && !cuMemFree(to) && !cuMemFree(counts));
    say("patched %d\n", double_is_patched());
    return 0;
}
