/* Loses blocks in many ways, and keeps others in unusual places. valgrind says which are which. */
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "truth.h"

#define STACK_BYTES (64 * KIB)

struct node {
    struct node *next, *other;
    char text[24];
};

static void *volatile kept[8];
static __thread void *volatile own;
static sem_t started;

SITE static void *filled(size_t size)
{
    return memset(keep(malloc(size)), 1, size);
}

SITE static struct node *list_of(size_t count)
{
    struct node *head = NULL;
    while (count--) {
        struct node *node = calloc(1, sizeof *node);
        node->next = head;
        head = node;
    }
    return head;
}

static void direct(void)
{
    for (size_t size = 0; size < 3000; size += 100)
        filled(size);
    kept[0] = filled(77);
}

static void indirect(void)
{
    list_of(100)->other = list_of(5);
    kept[0] = list_of(50);
}

static void cycles(void)
{
    for (size_t length = 1; length < 10; length++) {
        struct node *head = list_of(length), *last = head;
        while (last->next)
            last = last->next;
        last->next = head;
        kept[0] = length == 5 ? head : kept[0];
    }
}

/* The only pointers lie in blocks that are free. */
static void freed_owner(void)
{
    struct node *owners[40];
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        owners[i] = list_of(1);
        memcpy(owners[i]->text, &(void *){filled(100 + i)}, sizeof(void *));
    }
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        free(owners[i]);
}

static void reallocated(void)
{
    for (size_t i = 1; i < 8; i++) {
        char *block = NULL;
        for (size_t size = 10; size < (size_t)100 << 2 * i; size *= 3)
            block = keep(realloc(block, size));
        kept[0] = i == 3 ? block : kept[0];
    }
}

static void aligned(void)
{
    for (size_t alignment = 32; alignment <= 64 * KIB; alignment *= 2) {
        void *block;
        MUST(posix_memalign(&block, alignment, 100) == 0);
        keep(aligned_alloc(alignment, 256 * KIB));
    }
    kept[0] = memalign(PAGE, MIB);
}

static void mapped(void)
{
    for (size_t i = 1; i < 5; i++)
        ((void **)filled(i * MIB))[1000] = filled(i);
    kept[0] = filled(MIB);
    void **page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[7] = filled(70);
    page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    page[7] = filled(71);
}

static void interior(void)
{
    kept[0] = (char *)filled(100) + 50;
    /* This is also where the next chunk's header starts. */
    kept[1] = (char *)filled(24) + 16;
    kept[2] = (char *)filled(MIB) + MIB - 1;
    filled(33);
}

static void *lose_and_end(void *unused)
{
    own = filled(301);
    list_of(20);
    void *volatile local = filled(302);
    return local ? unused : NULL;
}

static void *hold_and_wait(void *unused)
{
    static pthread_key_t key;
    MUST(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, filled(401)) == 0);
    own = filled(402);
    void *local = filled(403);
    sem_post(&started);
    pause();
    free(local);
    return unused;
}

static void start_holder(void)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, hold_and_wait, NULL) == 0);
    sem_wait(&started);
}

static void threads(void)
{
    start_holder();
    start_holder();
    in_threads(4, lose_and_end);
    own = filled(404);
}

/* Before a call that is known not to return, a compiler may drop the pointer. */
static void (*volatile end_program)(int) = exit;

SITE static void descend(unsigned depth)
{
    void *block = filled(500 + depth);
    if (!depth && block)
        end_program(0);
    if (depth)
        descend(depth - 1);
    free(block);
}

static void deep_exit(void)
{
    kept[0] = list_of(3);
    descend(10);
    kept[0] = NULL;
}

static void lose_in_handler(void)
{
    list_of(7);
    kept[0] = NULL;
}

static void exit_handler(void)
{
    kept[0] = filled(600);
    atexit(lose_in_handler);
}

static void leave(int unused)
{
    descend(unused & 1);
}

/* The stacks of these two lie above the frame that holds the block. */
SITE static void hold_and_call(void (*function)(void))
{
    void *volatile block = filled(700);
    function();
    free(block);
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static void signal_stack(void)
{
    char stack[STACK_BYTES];
    MUST(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    hold_and_call(raise_signal);
}

/* musl has no makecontext(). */
#ifdef __GLIBC__
static ucontext_t coroutine;

static void enter_coroutine(void)
{
    static ucontext_t caller;
    swapcontext(&caller, &coroutine);
}

static void run_on(void *stack)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){stack, 0, STACK_BYTES};
    makecontext(&coroutine, deep_exit, 0);
    hold_and_call(enter_coroutine);
}

#else
#define run_on(stack) keep(stack)
#endif

static void coroutine_in_frame(void)
{
    char stack[STACK_BYTES];
    run_on(stack);
}

static void coroutine_on_heap(void)
{
    run_on(malloc(STACK_BYTES));
}

static void allocate(void)
{
    kept[0] = filled(800);
}

/* The child has the other thread's stack, but not the thread. */
static void forked(void)
{
    start_holder();
    in_child(allocate);
}

static void wait_in_child(void)
{
    say("child %d\n", getpid());
    pause_at("ready");
}

static void forked_and_waiting(void)
{
    start_holder();
    in_child(wait_in_child);
}

SCENARIOS(SCENARIO(direct), SCENARIO(indirect), SCENARIO(cycles), SCENARIO(freed_owner),
          SCENARIO(reallocated), SCENARIO(aligned), SCENARIO(mapped), SCENARIO(interior),
          SCENARIO(threads), SCENARIO(deep_exit), SCENARIO(exit_handler), SCENARIO(signal_stack),
          SCENARIO(coroutine_in_frame), SCENARIO(coroutine_on_heap), SCENARIO(forked),
          SCENARIO(forked_and_waiting))
