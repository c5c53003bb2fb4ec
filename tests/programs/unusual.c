/* Threads, stacks and sandboxes that code inside a process must be ready for. */
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "truth.h"

static void ready(void)
{
    pause_at("ready");
}

static SITE void small_block(void)
{
    free(keep(malloc(40)));
}

static SITE void *brief_thread(void *index)
{
    small_block();
    free(releasing(MALLOC(2000)));
    MALLOC(1100 + *(size_t *)index);
    return NULL;
}

static void brief_threads(void)
{
    for (int round = 0; round < 75; round++)
        in_threads(8, brief_thread);
}

/* Strict mode allows read, write and exit alone, so the heap is grown first. */
static SITE void strict_seccomp(void)
{
    free(keep(malloc(100 * KIB)));
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    for (int i = 0; i < 100000; i++) {
        free(keep(malloc(3000)));
        small_block();
    }
    say("count %d\n", 100001);
    syscall(SYS_exit, 0);
}

enum {
    COROUTINES = 4,
    TURNS = 20
};
static ucontext_t scheduler, coroutine_contexts[COROUTINES];

static SITE void take_turn(int index)
{
    void *held = MALLOC(1500 + index);
    swapcontext(&coroutine_contexts[index], &scheduler);
    free(releasing(held));
}

static SITE void run_coroutine(int index)
{
    for (;;)
        take_turn(index);
}

/* Each stack is small, and lies between pages that must not be touched. */
static SITE void coroutines(void)
{
    const size_t size = 4 * PAGE;
    for (int i = 0; i < COROUTINES; i++) {
        char *area = mmap(NULL, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(mprotect(area + PAGE, size, PROT_READ | PROT_WRITE) == 0);
        getcontext(&coroutine_contexts[i]);
        coroutine_contexts[i].uc_stack = (stack_t){.ss_sp = area + PAGE, .ss_size = size};
        makecontext(&coroutine_contexts[i], (void (*)(void))run_coroutine, 1, i);
    }
    for (int turn = 0; turn < TURNS * COROUTINES; turn++) {
        swapcontext(&scheduler, &coroutine_contexts[turn % COROUTINES]);
        MALLOC(1200);
    }
    for (int i = 0; i < COROUTINES; i++)
        MUST(munmap(coroutine_contexts[i].uc_stack.ss_sp, size) == 0);
    MALLOC(1300);
}

static SITE void from_generated_code(void)
{
    MALLOC(4000);
}

/* As a JIT compiler's, it has no unwind data. */
static SITE void run_generated(const void *code, size_t size)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(page != MAP_FAILED);
    MUST(mprotect(memcpy(page, code, size), PAGE, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void (*)(void)))page)(from_generated_code);
}

#ifdef __x86_64__
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const char WITH_FRAME[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
/* push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret */
static const char WITHOUT_FRAME[] = "\x55\x31\xed\xff\xd7\x5d\xc3";
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
static const uint32_t WITH_FRAME[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
/* The same with mov x29, 0 */
static const uint32_t WITHOUT_FRAME[] = {0xa9bf7bfd, 0xd280001d, 0xd63f0000, 0xa8c17bfd,
                                         0xd65f03c0};
#endif

static SITE void jit_with_frame_pointer(void)
{
    run_generated(WITH_FRAME, sizeof WITH_FRAME);
}

static SITE void jit_without_frame_pointer(void)
{
    run_generated(WITHOUT_FRAME, sizeof WITHOUT_FRAME);
}

static SITE void *only_free(void *block)
{
    free(releasing(block));
    return NULL;
}

static SITE void thread_that_only_frees(void)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, only_free, MALLOC(2000)) == 0);
    MUST(pthread_join(thread, NULL) == 0);
}

SCENARIOS(SCENARIO(ready), SCENARIO(brief_threads), SCENARIO(strict_seccomp), SCENARIO(coroutines),
          SCENARIO(jit_with_frame_pointer), SCENARIO(jit_without_frame_pointer),
          SCENARIO(thread_that_only_frees))
