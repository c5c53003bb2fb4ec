/* Programs that change their own memory, rights or registers in ways that a tracer must bear. */
#ifdef __x86_64__
#include <asm/prctl.h>
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../truth.h"

static void ready(void)
{
    pause_at("ready");
}

static void done(void)
{
    pause_at("done");
}

static SITE void work(void)
{
    for (int i = 0; i < 3; i++)
        MALLOC(5000);
}

static void *work_in_thread(void *nothing)
{
    work();
    return nothing;
}

static void child(void)
{
    in_child(work);
}

static char *read_file(const char *path)
{
    static char text[64 * KIB];
    int fd = open(path, O_RDONLY);
    size_t size = 0;
    for (ssize_t got; (got = read(fd, text + size, sizeof text - 1 - size)) > 0;)
        size += got;
    close(fd);
    text[size] = '\0';
    return text;
}

static void say_status(const char *key, const char *name)
{
    say("%s %ld\n", name, strtol(strstr(read_file("/proc/self/status"), key) + strlen(key), 0, 10));
}

static pthread_barrier_t barrier;

static void *work_then_wait(void *nothing)
{
    work();
    pthread_barrier_wait(&barrier);
    pause();
    return nothing;
}

/* More than one segment of the recorder's memory has slots for. */
static void many_threads(void)
{
    enum {
        COUNT = 80
    };
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 * KIB);
    pthread_barrier_init(&barrier, NULL, COUNT + 1);
    for (int i = 0; i < COUNT; i++)
        MUST(pthread_create(&(pthread_t){0}, &small, work_then_wait, NULL) == 0);
    pthread_barrier_wait(&barrier);
}

static void lock_all(void)
{
    MUST(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

static void lock_too_much(void)
{
    MUST(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 * KIB, 64 * KIB}) == 0);
    say("refused %d\n", mlockall(MCL_CURRENT) != 0);
}

static void say_locked(void)
{
    say_status("VmLck:", "locked");
}

static void *churn(void *nothing)
{
    for (int i = 0; i < 30000; i++)
        free(keep(malloc(2000)));
    return nothing;
}

static void fill_rings(void)
{
    in_threads(8, churn);
}

static void *populate(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0);
}

static void brief_peak(void)
{
    MUST(munmap(populate(20 * MIB), 20 * MIB) == 0);
}

static void crash_at_peak(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    populate(20 * MIB);
    *(volatile int *)keep(NULL) = 1;
}

static void undumpable(void)
{
    MUST(prctl(PR_SET_DUMPABLE, 0) == 0);
}

static SITE void *load_allocator(void)
{
    return dlsym(dlopen("libmimalloc.so", RTLD_NOW), "mi_malloc");
}

static SITE void late_allocator(void)
{
    void *(*allocate)(size_t) = load_allocator();
    ALLOCATED(allocate(9000), 9000);
}

static void forbid_ticks(void)
{
    MUST(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
}

static void empty_root(void)
{
    MUST(chroot(".") == 0);
}

/* The start and the size of the mapping whose line has this text, or holds `address`. */
static char *find_mapping(const char *text, uintptr_t address, size_t *size)
{
    for (char *rest = read_file("/proc/self/maps"), *line; (line = strsep(&rest, "\n"));) {
        uintptr_t start = strtoul(line, &line, 16), end = *line ? strtoul(line + 1, NULL, 16) : 0;
        *size = end - start;
        if (text ? strstr(line, text) != NULL : address - start < *size)
            return (char *)start;
    }
    return NULL;
}

static void drop_code(void)
{
    size_t size;
    char *code = find_mapping(NULL, (uintptr_t)malloc, &size);
    MUST(madvise(code, size, MADV_DONTNEED) == 0);
}

/* As start-up code does that wants its text on huge pages. */
static void copy_code(void)
{
    size_t size;
    char *code = find_mapping(NULL, (uintptr_t)malloc, &size);
    void *copy = memcpy(populate(size), code, size);
    MUST(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    MUST(mremap(copy, size, size, MREMAP_FIXED | MREMAP_MAYMOVE, code) == code);
}

__attribute__((aligned(LARGEST_PAGE))) static SITE void *own_allocator(size_t size)
{
    __asm__ volatile(".rept 4096; nop; .endr");
    return keep(sbrk((intptr_t)size));
}

/* The other way to the same end: a new mapping in its place is filled from a copy. */
static void refill_code(void)
{
    static char copy[LARGEST_PAGE];
    void *code = own_allocator;
    memcpy(copy, code, PAGE);
    const int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
    MUST(mmap(code, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) == code);
    MUST(mprotect(memcpy(code, copy, PAGE), PAGE, PROT_READ | PROT_EXEC) == 0);
    MUST(own_allocator(PAGE));
}

static void unmap_strange_memory(void)
{
    size_t size;
    char *start = find_mapping("/memfd:", 0, &size);
    MUST(!start || munmap(start, size) == 0);
}

#ifdef __x86_64__
static char gs_area[4 * PAGE];

static void set_gs(void)
{
    MUST(syscall(SYS_arch_prctl, ARCH_SET_GS, gs_area) == 0);
}

static void write_gs(void)
{
    __asm__ volatile("wrgsbase %0" : : "r"(gs_area));
}

static void check_gs(void)
{
    void *base;
    MUST(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == gs_area);
    for (size_t i = 0; i < sizeof gs_area; i++)
        MUST(!gs_area[i]);
}
#define GS_SCENARIOS SCENARIO(set_gs), SCENARIO(write_gs), SCENARIO(check_gs)
#else
#define GS_SCENARIOS
#endif

static void threads(void)
{
    in_threads(2, work_in_thread);
}

static void children_at_once(void)
{
    int ends[2];
    MUST(pipe(ends) == 0);
    for (int i = 0; i < 140; i++) {
        pid_t pid = fork();
        MUST(pid >= 0);
        if (pid)
            continue;
        close(ends[1]);
        MUST(read(ends[0], &(char){0}, 1) == 0);
        work();
        _exit(0);
    }
    ready();
    close(ends[1]);
    while (wait(NULL) > 0)
        continue;
}

SCENARIOS(SCENARIO(ready), SCENARIO(done), SCENARIO(work), SCENARIO(child), SCENARIO(threads),
          SCENARIO(many_threads), SCENARIO(lock_all), SCENARIO(lock_too_much), SCENARIO(say_locked),
          SCENARIO(fill_rings), SCENARIO(brief_peak), SCENARIO(crash_at_peak), SCENARIO(undumpable),
          SCENARIO(late_allocator), SCENARIO(forbid_ticks), SCENARIO(empty_root),
          SCENARIO(drop_code), SCENARIO(copy_code), SCENARIO(refill_code),
          SCENARIO(unmap_strange_memory), SCENARIO(children_at_once), GS_SCENARIOS)
