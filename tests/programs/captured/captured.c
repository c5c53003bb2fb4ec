/*
 * usage: captured MIB SCENARIO
 *
 * Takes that much heap, loses one block, and sets up something that a snapshot must allow for. No
 * other block is lost. It says `ready`, waits for a line, and checks that it has had no child.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "../truth.h"

enum {
    LOST_BYTES = 1000,
    HELD_BYTES = 5000,
    NODE_WORDS = 11
};

static void **nodes;
static size_t heap_size;

static void *map(size_t size, int flags)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

static void start_thread(void *(*work)(void *))
{
    MUST(pthread_create(&(pthread_t){0}, NULL, work, NULL) == 0);
}

static void plain(void)
{
}

static void hold_in_advised_page(int advice)
{
    void **page = map(PAGE, MAP_PRIVATE);
    MUST(madvise(page, PAGE, advice) == 0);
    *page = malloc(HELD_BYTES);
}

static void unforked_pages(void)
{
    hold_in_advised_page(MADV_DONTFORK);
    hold_in_advised_page(MADV_WIPEONFORK);
    *(void **)map(PAGE, MAP_SHARED) = malloc(HELD_BYTES);
}

static void much_unforked(void)
{
    char *memory = memset(map(heap_size, MAP_PRIVATE), 1, heap_size);
    MUST(madvise(memory, heap_size, MADV_DONTFORK) == 0);
}

static void kernel_pointers(void)
{
    struct epoll_event event = {EPOLLIN, {.ptr = malloc(HELD_BYTES)}};
    MUST(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    struct sigevent expiry = {.sigev_signo = SIGALRM, .sigev_value.sival_ptr = malloc(HELD_BYTES)};
    MUST(timer_create(CLOCK_MONOTONIC, &expiry, &(timer_t){0}) == 0);
}

static void idle_ring(void)
{
    MUST(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) >= 0);
}

static void busy_ring(void)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), silent[2];
    MUST(ring >= 0 && pipe(silent) == 0);
    char *queue = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD,
                                     .fd = silent[0],
                                     .poll_events = POLLIN,
                                     .user_data = (uintptr_t)keep(malloc(HELD_BYTES))};
    ++*(volatile unsigned *)(queue + layout.sq_off.tail);
    MUST(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    request->user_data = 0;
}

static void *time_out_twice(void *unused)
{
    int empty = epoll_create1(0);
    for (int i = 0; i < 2; i++)
        MUST(epoll_wait(empty, &(struct epoll_event){0}, 1, 600) == 0);
    say("timed out\n");
    return unused;
}

static void long_waits(void)
{
    start_thread(time_out_twice);
}

static void subreaper(void)
{
    MUST(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
}

static void forbid_clone(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void no_more_processes(void)
{
    MUST(setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}) == 0);
}

static void unserved_faults(void)
{
    int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    struct uffdio_register range = {.range = {(uintptr_t)map(MIB, MAP_PRIVATE), MIB},
                                    .mode = UFFDIO_REGISTER_MODE_MISSING};
    MUST(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    MUST(ioctl(fd, UFFDIO_REGISTER, &range) == 0);
}

static volatile sig_atomic_t is_stuck;

static void spin(int number)
{
    for (is_stuck = number;;)
        continue;
}

static void *free_unreadable(void *unused)
{
    char *pages = map(2 * PAGE, MAP_PRIVATE);
    MUST(mprotect(pages, PAGE, PROT_NONE) == 0);
    free(keep(pages + PAGE));
    return unused;
}

/* The fault comes inside free(), and its handler never returns. */
static void stuck_in_allocator(void)
{
    signal(SIGSEGV, spin);
    start_thread(free_unreadable);
    while (!is_stuck)
        usleep(1000);
}

static void *map_and_unmap(void *unused)
{
    for (;;)
        free(keep(malloc(64 * MIB)));
    return unused;
}

static void always_in_allocator(void)
{
    start_thread(map_and_unmap);
    start_thread(map_and_unmap);
}

static void *write_everywhere(void *unused)
{
    for (uintptr_t round = 0;; round++)
        for (void **node = nodes; node; node = *node)
            ((volatile uintptr_t *)node)[1] = round;
    return unused;
}

static void rewriting(void)
{
    start_thread(write_everywhere);
}

static void on_child(int number)
{
    (void)number;
    _exit(99);
}

static SITE void lose_block(void)
{
    keep(malloc(LOST_BYTES));
}

static SITE void clear_stack(void)
{
    char bytes[64 * KIB];
    keep(memset(bytes, 0, sizeof bytes));
}

int main(int argc, char **argv)
{
    static const struct scenario known[] = {
        SCENARIO(plain),           SCENARIO(unforked_pages),      SCENARIO(much_unforked),
        SCENARIO(kernel_pointers), SCENARIO(idle_ring),           SCENARIO(busy_ring),
        SCENARIO(subreaper),       SCENARIO(forbid_clone),        SCENARIO(no_more_processes),
        SCENARIO(unserved_faults), SCENARIO(stuck_in_allocator),  SCENARIO(rewriting),
        SCENARIO(long_waits),      SCENARIO(always_in_allocator),
    };
    MUST(argc == 3);
    signal(SIGCHLD, on_child);
    lose_block();
    heap_size = strtoul(argv[1], NULL, 10) * MIB;
    for (size_t size = 0; size < heap_size; size += (NODE_WORDS + 1) * sizeof *nodes) {
        void **node = calloc(NODE_WORDS, sizeof *node);
        MUST(node);
        *node = nodes;
        nodes = node;
    }
    find_scenario(known, COUNT_OF(known), argv[2])->run();
    clear_stack();
    pause_at("ready");
    MUST(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}
