/*
 * Runs for ever, with a thread in each role named on the command line, and exits with 99 as soon
 * as one finds anything amiss. The first role is the main thread's. Each thread counts its rounds
 * in its word of the file `progress`. After --large it has so much memory that a snapshot must fork
 * it, and any sign of a child is amiss.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>

#include "truth.h"

enum {
    WAIT_MS = 3,
    WAIT_NS = WAIT_MS * 1000000,
    STORM_GAP_NS = 100000,
    STORM_VALUE = 0x5eed,
    LIVE_BLOCKS = 16,
    BALLAST_MIB = 17,
    LISTS = 64,
    MAX_NODES = 2000,
};

static const struct timespec WAIT = {0, WAIT_NS};
static char **roles;
static uint64_t *counters;
static __thread volatile uint64_t *rounds;
static __thread timer_t storm_timer;

struct block {
    unsigned char *bytes;
    size_t size;
    unsigned char fill;
};

static int is_filled(const unsigned char *bytes, size_t size, unsigned char fill)
{
    return !size || (bytes[0] == fill && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static SITE void replace_block(void)
{
    static __thread struct block blocks[LIVE_BLOCKS];
    static __thread unsigned seed;
    seed = seed ? seed : (unsigned)gettid();
    struct block *block = &blocks[rand_r(&seed) % LIVE_BLOCKS];
    size_t size = 1 + rand_r(&seed) % (2 * KIB);
    MUST(is_filled(block->bytes, block->size, block->fill));

    void *bytes = NULL;
    switch (rand_r(&seed) % 4) {
    case 0:
        MUST(bytes = realloc(block->bytes, size));
        MUST(is_filled(bytes, size < block->size ? size : block->size, block->fill));
        block->bytes = NULL;
        break;
    case 1:
        MUST((bytes = calloc(size, 1)) && is_filled(bytes, size, 0));
        break;
    case 2:
        MUST(posix_memalign(&bytes, 64, size) == 0 && (uintptr_t)bytes % 64 == 0);
        break;
    default:
        MUST(bytes = malloc(size));
    }
    free(block->bytes);
    *block = (struct block){bytes, size, (unsigned char)rand_r(&seed)};
    memset(bytes, block->fill, size);
}

static void allocate(void)
{
    for (;; ++*rounds)
        replace_block();
}

/* Keeps values where only an unharmed thread does: in scratch registers, flags and the red zone. */
static void compute(void)
{
    for (;; ++*rounds) {
        uint64_t sum;
#ifdef __x86_64__
        __asm__ volatile("lea -128(%%rsp), %%rsp\n"
                         ".irp r, rax, rdx, rsi, rdi, r8, r9, r10, r11\n"
                         "mov $3, %%\\r\n"
                         ".endr\n"
                         "mov %%rax, -8(%%rsp); mov %%rax, -128(%%rsp)\n"
                         "mov $100000, %%ecx; stc\n"
                         "1: loop 1b\n"
                         ".irp r, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
                         "adc %%\\r, %%rax\n"
                         ".endr\n"
                         "add -8(%%rsp), %%rax; add -128(%%rsp), %%rax\n"
                         "lea 128(%%rsp), %%rsp"
                         : "=a"(sum)
                         :
                         : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
#else
        __asm__ volatile(".irp r, x0, x1, x2, x5, x8, x16, x17, x18, x30\n"
                         "mov \\r, 3\n"
                         ".endr\n"
                         "fmov d0, x0; mov x9, 0x18000; cmp x0, x0\n"
                         "1: sub x9, x9, 1; cbnz x9, 1b\n"
                         "fmov %0, d0; adc %0, %0, x9\n"
                         ".irp r, x0, x1, x2, x5, x8, x16, x17, x18, x30\n"
                         "add %0, %0, \\r\n"
                         ".endr"
                         : "=&r"(sum)
                         :
                         : "x0", "x1", "x2", "x5", "x8", "x9", "x16", "x17", "x18", "x30", "v0",
                           "cc");
#endif
        MUST(sum == 10 * 3 + 1);
        replace_block();
    }
}

/* Any system call clears SVE's predicates, and the upper part of its vectors. */
static void in_vectors(void)
{
    for (;; ++*rounds) {
#ifdef __aarch64__
        uint64_t lanes, matches;
        __asm__ volatile(".arch_extension sve\n"
                         "ptrue p1.b; dup z7.b, 5; cntb %0; mov x9, 0x40000\n"
                         "1: sub x9, x9, 1; cbnz x9, 1b\n"
                         "cmpeq p2.b, p1/z, z7.b, 5; cntp %1, p1, p2.b"
                         : "=&r"(lanes), "=r"(matches)
                         :
                         : "x9", "v7", "cc");
        MUST(matches == lanes);
#endif
        replace_block();
    }
}

/* Spends its time on an instruction that a hook's jump would overwrite, or on arm64 just after. */
void *fill_slowly(void *bytes, int fill, int unused, size_t size);
#ifdef __x86_64__
__asm__(".pushsection .text; .globl fill_slowly; .type fill_slowly, @function; .p2align 4\n"
        "fill_slowly: .cfi_startproc; mov %esi, %eax; rep stosb; mov %rdi, %rax; ret\n"
        ".cfi_endproc; .size fill_slowly, . - fill_slowly; .popsection");
#else
__asm__(".pushsection .text; .globl fill_slowly; .type fill_slowly, %function; .p2align 4\n"
        "fill_slowly: .cfi_startproc; dup v0.16b, w1\n"
        "1: str q0, [x0], 16; subs x3, x3, 16; b.ne 1b; ret\n"
        ".cfi_endproc; .size fill_slowly, . - fill_slowly; .popsection");
#endif

static void in_prologue(void)
{
    static unsigned char bytes[4 * MIB];
    for (;; ++*rounds) {
        unsigned char fill = *rounds;
        MUST(fill_slowly(bytes, fill, 0, sizeof bytes) == bytes + sizeof bytes);
        MUST(bytes[0] == fill && bytes[sizeof bytes - 1] == fill);
        replace_block();
    }
}

/* The kernel must abort a restartable sequence that is disturbed, and never just forget it. */
static void in_rseq(void)
{
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    for (;; ++*rounds) {
        uint64_t was_guarded;
#ifdef __x86_64__
        __asm__ volatile(".pushsection .data; .p2align 5\n"
                         "0: .quad 0, 1f, 3f - 1f, 4f; .popsection\n"
                         "mov $100000, %%ecx; lea 0b(%%rip), %0; mov %0, %1\n"
                         "1: loop 1b; mov %1, %0\n"
                         "3: jmp 4f; .long %c2\n"
                         "4:"
                         : "=&r"(was_guarded), "+m"(area->rseq_cs)
                         : "i"(RSEQ_SIG)
                         : "rcx");
#else
        __asm__ volatile(".pushsection .data; .p2align 5\n"
                         "0: .quad 0, 1f, 3f - 1f, 4f; .popsection\n"
                         "mov x9, 0x18000; adrp %0, 0b; add %0, %0, :lo12:0b; str %0, %1\n"
                         "1: sub x9, x9, 1; cbnz x9, 1b; ldr %0, %1\n"
                         "3: b 4f; .inst %c2\n"
                         "4:"
                         : "=&r"(was_guarded), "+m"(area->rseq_cs)
                         : "i"((long)RSEQ_SIG)
                         : "x9");
#endif
        MUST(was_guarded);
        replace_block();
    }
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

/* `wait` returns whether its system call gave what it should. None may return early. */
static void keep_waiting(int (*wait)(int), int fd)
{
    for (;; ++*rounds) {
        uint64_t start = now_ns();
        MUST(wait(fd));
        MUST(now_ns() - start >= WAIT_NS);
        replace_block();
    }
}

static int wait_in_read(int timer)
{
    uint64_t expiries = 0;
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = WAIT}, NULL);
    return read(timer, &expiries, sizeof expiries) == sizeof expiries && expiries == 1;
}

static int wait_in_nanosleep(int unused)
{
    (void)unused;
    return nanosleep(&WAIT, NULL) == 0;
}

static int wait_in_poll(int silent)
{
    return poll(&(struct pollfd){silent, POLLIN, 0}, 1, WAIT_MS) == 0;
}

static int wait_in_futex(int word)
{
    return syscall(SYS_futex, &word, FUTEX_WAIT, word, &WAIT) == -1 && errno == ETIMEDOUT;
}

/* The kernel fails this call at any stop, so the tests decide what an EINTR means. */
static int wait_in_epoll(int empty)
{
    int result;
    while ((result = epoll_wait(empty, &(struct epoll_event){0}, 1, WAIT_MS)) && errno == EINTR)
        say("interrupted\n");
    return result == 0;
}

static void in_read(void)
{
    keep_waiting(wait_in_read, timerfd_create(CLOCK_MONOTONIC, 0));
}

static void in_nanosleep(void)
{
    keep_waiting(wait_in_nanosleep, 0);
}

static void in_poll(void)
{
    keep_waiting(wait_in_poll, epoll_create1(0));
}

static void in_futex(void)
{
    keep_waiting(wait_in_futex, 0);
}

static void in_epoll(void)
{
    keep_waiting(wait_in_epoll, epoll_create1(0));
}

static void order_signal(void)
{
    timer_settime(storm_timer, 0, &(struct itimerspec){.it_value.tv_nsec = STORM_GAP_NS}, NULL);
}

/* Each signal orders the next, so the rounds stop if one is lost or stays blocked. */
static void on_signal(int number, siginfo_t *details, void *context)
{
    (void)context;
    MUST(number == SIGRTMIN && details->si_code == SI_TIMER && details->si_int == STORM_VALUE);
    ++*rounds;
    order_signal();
}

static void start_storm(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGRTMIN,
                             .sigev_value.sival_int = STORM_VALUE,
                             ._sigev_un._tid = gettid()};
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    MUST(timer_create(CLOCK_MONOTONIC, &event, &storm_timer) == 0);
    order_signal();
}

static void storm(void)
{
    start_storm();
    for (;;)
        replace_block();
}

/* Takes its signals only while it waits, as an event loop does. */
static void in_sigsuspend(void)
{
    sigset_t usual, waiting;
    sigemptyset(&usual);
    sigaddset(&usual, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &usual, &waiting);
    start_storm();
    for (;;) {
        uint64_t before = *rounds;
        MUST(sigsuspend(&waiting) == -1 && errno == EINTR);
        MUST(*rounds == before + 1);
        pthread_sigmask(SIG_BLOCK, NULL, &usual);
        MUST(sigismember(&usual, SIGRTMIN));
        replace_block();
    }
}

static void *live_briefly(void *unused)
{
    free(keep(malloc(2 * KIB)));
    return unused;
}

static void make_threads(void)
{
    for (;; ++*rounds)
        in_threads(2, live_briefly);
}

static void make_children(void)
{
    for (;; ++*rounds) {
        replace_block();
        in_child(replace_block);
    }
}

struct node {
    struct node *next;
    size_t size;
    unsigned char bytes[];
};

/* Threads pass nodes to each other through these, so a view that is not of one moment loses some.
 */
static struct node *lists[LISTS];
static size_t node_count;

static struct node *renew_node(struct node *node, unsigned *seed)
{
    /* A few are large enough to have a mapping of their own, or to make an arena grow and shrink.
     */
    size_t size = rand_r(seed) % (rand_r(seed) % 512 ? 2 * KIB : 512 * KIB);
    MUST(!node || is_filled(node->bytes, node->size, (unsigned char)node->size));
    MUST(node = realloc(node, sizeof *node + size));
    node->size = size;
    memset(node->bytes, (unsigned char)size, size);
    return node;
}

static void shuffle(void)
{
    for (unsigned seed = gettid();; ++*rounds) {
        struct node *list = __atomic_exchange_n(&lists[rand_r(&seed) % LISTS], 0, __ATOMIC_SEQ_CST);
        if (__atomic_add_fetch(&node_count, 1, __ATOMIC_RELAXED) < MAX_NODES || !list) {
            struct node *first = renew_node(NULL, &seed);
            first->next = list;
            list = first;
        } else {
            struct node *first = list;
            list = first->next ? renew_node(first->next, &seed) : NULL;
            free(first);
            __atomic_sub_fetch(&node_count, 2, __ATOMIC_RELAXED);
        }
        while (list)
            list = __atomic_exchange_n(&lists[rand_r(&seed) % LISTS], list, __ATOMIC_SEQ_CST);
    }
}

static void on_child(int number)
{
    (void)number;
    _exit(99);
}

static void on_fork(void)
{
    MUST(!"a handler of fork has run");
}

static void childless(void)
{
    for (;; ++*rounds) {
        MUST(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
        usleep(100);
    }
}

static void grow_large(void)
{
    static void *volatile ballast;
    MUST(ballast = malloc(BALLAST_MIB * MIB));
    memset(ballast, 1, BALLAST_MIB * MIB);
    signal(SIGCHLD, on_child);
    pthread_atfork(on_fork, on_fork, on_fork);
}

/* Leaves no free address within reach of an arm64 branch from this program's code. */
static void crowd(void)
{
    uintptr_t page = getpagesize(), code = (uintptr_t)crowd & -page, reach = 130 * MIB;
    for (uintptr_t at = code - reach, size = MIB; at < code + reach; at += size)
        for (size = MIB;
             mmap((void *)at, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                  -1, 0) == MAP_FAILED &&
             size > page;)
            size /= 2;
}

static void *play_role(void *counter)
{
    static const struct scenario known[] = {
        SCENARIO(allocate), SCENARIO(compute),       SCENARIO(in_read),     SCENARIO(in_nanosleep),
        SCENARIO(in_poll),  SCENARIO(in_futex),      SCENARIO(in_epoll),    SCENARIO(make_threads),
        SCENARIO(storm),    SCENARIO(in_sigsuspend), SCENARIO(in_prologue), SCENARIO(make_children),
        SCENARIO(in_rseq),  SCENARIO(shuffle),       SCENARIO(childless),   SCENARIO(in_vectors),
    };
    rounds = counter;
    find_scenario(known, COUNT_OF(known), roles[(uint64_t *)counter - counters])->run();
    return NULL;
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "--large")) {
        grow_large();
        argc--;
        argv++;
    }
    if (!strcmp(argv[1], "--crowded")) {
        crowd();
        argc--;
        argv++;
    }
    size_t count = argc - 1, size = count * sizeof *counters;
    int fd = open("progress", O_RDWR | O_CREAT | O_EXCL, 0644);
    MUST(ftruncate(fd, (off_t)size) == 0);
    counters = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    roles = argv + 1;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 1; i < count; i++)
        MUST(pthread_create(&(pthread_t){0}, NULL, play_role, &counters[i]) == 0);
    say("ready\n");
    play_role(counters);
}
