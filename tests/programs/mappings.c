/* Ranges of pages. A scenario prints how many of its bytes are live when it ends. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "truth.h"

#define GIB (KIB * MIB)
#define OPEN (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define MAP(address, size, access, flags) mapped(mmap(address, size, access, flags, -1, 0))

static char *mapped(void *range)
{
    MUST(range != MAP_FAILED);
    return range;
}

static void live_pages(size_t count)
{
    say("live %zu\n", count * PAGE);
}

static SITE void hole(void)
{
    MUST(munmap(MAP(NULL, 10 * PAGE, OPEN, PRIVATE) + 4 * PAGE, 2 * PAGE) == 0);
    live_pages(8);
}

static SITE void part_of_a_page(void)
{
    MAP(NULL, PAGE + 1, OPEN, PRIVATE);
    MUST(munmap(MAP(NULL, 3 * PAGE, OPEN, PRIVATE), 1) == 0);
    live_pages(4);
}

static SITE void fixed_inside(void)
{
    MAP(MAP(NULL, 10 * PAGE, OPEN, PRIVATE) + 2 * PAGE, 3 * PAGE, OPEN, PRIVATE | MAP_FIXED);
    live_pages(10);
}

static SITE void one_unmap_of_several(void)
{
    char *start = MAP(NULL, 12 * PAGE, PROT_NONE, PRIVATE);
    for (size_t i = 0; i < 3; i++)
        MAP(start + 4 * i * PAGE, 3 * PAGE, OPEN, PRIVATE | MAP_FIXED);
    MUST(munmap(start + PAGE, 8 * PAGE) == 0);
    live_pages(3);
}

static SITE void remap_larger(void)
{
    mapped(mremap(MAP(NULL, 10 * PAGE, OPEN, PRIVATE), 10 * PAGE, 500 * PAGE, MREMAP_MAYMOVE));
    live_pages(500);
}

static SITE void remap_smaller(void)
{
    mapped(mremap(MAP(NULL, 10 * PAGE, OPEN, PRIVATE), 10 * PAGE, 4 * PAGE, 0));
    live_pages(4);
}

static SITE void remap_onto_another(void)
{
    char *from = MAP(NULL, 4 * PAGE, OPEN, PRIVATE), *to = MAP(NULL, 10 * PAGE, OPEN, PRIVATE);
    mapped(mremap(from, 4 * PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to));
    live_pages(10);
}

static SITE void opened_later(void)
{
    char *start = MAP(NULL, 100 * PAGE, PROT_NONE, PRIVATE);
    MUST(mprotect(start + 10 * PAGE, 5 * PAGE, OPEN) == 0);
    MUST(mprotect(start + 12 * PAGE, 5 * PAGE, OPEN) == 0);
    live_pages(7);
}

static SITE void program_break(void)
{
    char *start = sbrk(0);
    MUST(sbrk(20 * PAGE) == start);
    MUST(brk(start + 15 * PAGE) == 0);
    live_pages(15);
}

static int sized(int file, size_t size)
{
    MUST(file >= 0 && ftruncate(file, (off_t)size) == 0);
    return file;
}

static SITE void file_on_top(void)
{
    char *start = MAP(NULL, 10 * PAGE, OPEN, PRIVATE);
    int file = open("/proc/self/exe", O_RDONLY);
    mapped(mmap(start, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0));
    live_pages(8);
}

static SITE void not_in_use(void)
{
    mapped(mmap(NULL, GIB, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0));
    MAP(NULL, GIB, PROT_NONE, PRIVATE);
    MALLOC(MIB);
}

/* Stays long enough for several readings of the process's memory. */
static void resident(void)
{
    memset(MAP(NULL, 256 * MIB, OPEN, PRIVATE), 1, 32 * MIB);
    usleep(500 * 1000);
}

static int shared_file;

static SITE void map_shared(void)
{
    memset(mapped(mmap(NULL, 8 * MIB, OPEN, MAP_SHARED, shared_file, 0)), 1, PAGE);
}

static void share(int file)
{
    shared_file = sized(file, 8 * MIB);
    map_shared();
    in_child(map_shared);
    in_child(map_shared);
}

static void memfd(void)
{
    share(memfd_create("shared", 0));
}

static void dev_shm(void)
{
    /* Not mkstemp, for whose random numbers glibc 2.41 maps memory. */
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/memtrace-test-%d", getpid());
    share(open(path, O_RDWR | O_CREAT | O_EXCL, 0600));
    unlink(path);
}

static int new_segment(size_t size)
{
    int id = shmget(IPC_PRIVATE, size, 0600);
    MUST(id >= 0);
    return id;
}

/* The segment goes with its last detach. */
#define ATTACH_NEW(size, address, flags)        \
    ({                                          \
        int id = new_segment(size);             \
        void *area = shmat(id, address, flags); \
        MUST(shmctl(id, IPC_RMID, NULL) == 0);  \
        mapped(area);                           \
    })

/* More at once than one node of the kernel's table holds. */
static SITE void segments(void)
{
    char *areas[200];
    for (size_t i = 0; i < COUNT_OF(areas); i++)
        areas[i] = ATTACH_NEW(i * PAGE + 1, NULL, 0);
    for (size_t i = 3; i < COUNT_OF(areas); i++)
        MUST(shmdt(areas[i]) == 0);
    live_pages(1 + 2 + 3);
}

static SITE void brief_segments(void)
{
    errno = EDOM;
    for (size_t i = 0; i < 100; i++)
        MUST(shmdt(ATTACH_NEW(MIB, NULL, SHM_RDONLY)) == 0);
    MUST(errno == EDOM);
    MUST(shmat(-1, NULL, 0) == MAP_FAILED && errno == EINVAL);
}

static SITE void segment_in_parts(void)
{
    char *start = ATTACH_NEW(10 * PAGE, NULL, 0);
    MUST(munmap(start, PAGE) == 0);
    MAP(start + 4 * PAGE, 2 * PAGE, OPEN, PRIVATE | MAP_FIXED);
    MUST(shmdt(start) == 0);
    live_pages(2);
}

static SITE void segment_on_top(void)
{
    char *start = MAP(NULL, 10 * PAGE, OPEN, PRIVATE);
    MUST(shmdt(ATTACH_NEW(3 * PAGE, start + PAGE + 1, SHM_REMAP | SHM_RND)) == 0);
    live_pages(7);
}

static SITE void wrong_detach(void)
{
    MUST(shmdt(ATTACH_NEW(4 * PAGE, NULL, 0) + PAGE) == -1);
    MUST(shmdt(MAP(NULL, PAGE, OPEN, PRIVATE)) == -1);
    live_pages(5);
}

static int shared_segment;

static SITE void attach_shared(void)
{
    memset(mapped(shmat(shared_segment, NULL, 0)), 1, PAGE);
}

static void system_v(void)
{
    shared_segment = new_segment(8 * MIB);
    attach_shared();
    MUST(shmctl(shared_segment, IPC_RMID, NULL) == 0);
    in_child(attach_shared);
    in_child(attach_shared);
}

static void older_segment(void)
{
    shared_segment = new_segment(8 * MIB);
    void *older = mapped(shmat(shared_segment, NULL, 0));
    MUST(shmctl(shared_segment, IPC_RMID, NULL) == 0);
    pause_at("ready");
    attach_shared();
    MUST(shmdt(older) == 0);
}

static void first_segment_of_a_namespace(void)
{
    MUST(unshare(CLONE_NEWUSER | CLONE_NEWIPC) == 0);
    shared_segment = new_segment(8 * MIB);
    MUST(shared_segment == 0);
    attach_shared();
}

static void segments_in_namespaces(void)
{
    pid_t child = fork();
    if (child == 0) {
        first_segment_of_a_namespace();
        raise(SIGSTOP);
        _exit(0);
    }
    MUST(waitpid(child, NULL, WUNTRACED) == child);
    first_segment_of_a_namespace();
    MUST(kill(child, SIGCONT) == 0);
    await_child(child);
}

static void segment_in_a_sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmctl, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    shared_segment = new_segment(8 * MIB);
    mapped(shmat(shared_segment, NULL, 0));
    MUST(shmctl(shared_segment, IPC_RMID, NULL) == 0);
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) ==
         0);
    attach_shared();
}

SCENARIOS(SCENARIO(hole), SCENARIO(part_of_a_page), SCENARIO(fixed_inside),
          SCENARIO(one_unmap_of_several), SCENARIO(remap_larger), SCENARIO(remap_smaller),
          SCENARIO(remap_onto_another), SCENARIO(opened_later), SCENARIO(program_break),
          SCENARIO(file_on_top), SCENARIO(not_in_use), SCENARIO(resident), SCENARIO(memfd),
          SCENARIO(dev_shm), SCENARIO(segments), SCENARIO(brief_segments),
          SCENARIO(segment_in_parts), SCENARIO(segment_on_top), SCENARIO(wrong_detach),
          SCENARIO(system_v), SCENARIO(older_segment), SCENARIO(segments_in_namespaces),
          SCENARIO(segment_in_a_sandbox))
