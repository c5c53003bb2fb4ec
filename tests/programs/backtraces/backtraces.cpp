// Unwinds, or is unwound, from inside hooked calls. Each argument is a step.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "stepping.h"

#define NOINLINE __attribute__((noinline, noclone))

static void *volatile block;

static long steps, steps_in_hooks, cut, wrong_registers;
static volatile bool is_unwinding, is_over;
static uintptr_t hook_ranges[64][2];

// memtrace's code is all the executable memory that has no name.
static void find_hooks()
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096], access[5], name;
    for (int count = 0; count < 64 && fgets(line, sizeof line, maps);) {
        uintptr_t start, end;
        if (sscanf(line, "%lx-%lx %4s %*s %*s %*s %c", &start, &end, access, &name) == 3 &&
            access[2] == 'x') {
            hook_ranges[count][0] = start;
            hook_ranges[count++][1] = end;
        }
    }
    fclose(maps);
}

static bool is_hook(uintptr_t ip)
{
    for (const uintptr_t *range : hook_ranges)
        if (ip >= range[0] && ip < range[1])
            return true;
    return false;
}

static _Unwind_Reason_Code check_frame(_Unwind_Context *frame, void *has_arrived)
{
    if (_Unwind_GetIP(frame) != (uintptr_t)stepped_return)
        return _URC_NO_REASON;
    *(bool *)has_arrived = true;
    for (int number : KNOWN_REGISTERS)
        wrong_registers += _Unwind_GetGR(frame, number) != 1000U + number;
    return _URC_END_OF_STACK;
}

static void on_step(int, siginfo_t *, void *context)
{
    uintptr_t ip = take_step((ucontext_t *)context);
    if (ip == (uintptr_t)stepped_return || is_unwinding || is_over)
        return;
    bool has_arrived = false, is_in_hook = is_hook(ip);
    // A static program's PLT has no rules.
    if (!is_in_hook && !memcmp((const void *)ip, "\xff\x25", 2))
        return;
    is_unwinding = true;
    _Unwind_Backtrace(check_frame, &has_arrived);
    is_unwinding = false;
    steps++;
    cut += !has_arrived;
    steps_in_hooks += is_in_hook;
}

extern "C" NOINLINE void *own_allocator(size_t size)
{
    static char room[4096];
    asm volatile(".rept 6; nop; .endr" : : "r"(size));
    return room;
}

// The hook on a runtime's function passes on arguments on the stack.
extern "C" __attribute__((noipa)) int cudaMalloc(void *volatile *address, size_t size)
{
    if (!size)
        raise(SIGABRT);
    *address = (void *)0x10000;
    return 0;
}

static void make_every_kind_of_call()
{
    for (size_t size : {24, 24, 2000}) {
        free(block = realloc(block = malloc(size), 2 * size));
        free(block = calloc(size, 1));
        operator delete(block = operator new(size));
    }
    free(block = aligned_alloc(64, 2048));
    munmap(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    block = own_allocator(2000);
    cudaMalloc(&block, 2000);
    syscall(SYS_getpid);
    _Unwind_Backtrace([](_Unwind_Context *, void *) { return _URC_END_OF_STACK; }, nullptr);
}

static void step_through_calls()
{
    struct sigaction action = {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGTRAP, &action, nullptr);
    find_hooks();
    make_every_kind_of_call(); // so that lazy binding is not stepped through
    prepare_stepping(is_hook,
                     {(void *)malloc, (void *)calloc, (void *)realloc, (void *)free,
                      (void *)(void *(*)(size_t)) operator new, (void *)aligned_alloc, (void *)mmap,
                      (void *)munmap, (void *)own_allocator, (void *)cudaMalloc, (void *)syscall});
    call_stepping(make_every_kind_of_call);
    is_over = true;
    printf("steps=%ld in_hooks=%ld cut=%ld wrong_registers=%ld\n", steps, steps_in_hooks, cut,
           wrong_registers);
}

// Makes the call, which crashes if the heap is damaged or the arguments are wrong.
extern "C" NOINLINE void culprit(const std::string &call, size_t size)
{
    static volatile size_t misalignment = 1;
    char *code = (char *)((uintptr_t)mprotect & -(uintptr_t)getpagesize());
    if (call == "malloc")
        block = malloc(size);
    else if (call == "calloc")
        block = calloc(size, 1);
    else if (call == "aligned_alloc")
        block = aligned_alloc(64, size);
    else if (call == "new")
        block = operator new(size);
    else if (call == "realloc")
        block = realloc((char *)block + misalignment, size);
    else if (call == "free")
        free((char *)block + misalignment);
    else if (call == "mprotect")
        mprotect(code, 8192, PROT_READ);
    else if (call == "cudaMalloc")
        cudaMalloc(&block, size);
    else if (call == "seteuid")
        block = (void *)(intptr_t)seteuid(geteuid());
}

// Leaves no free chunk but the top one, whose size is then written over.
static void damage_heap()
{
    char *end = (char *)sbrk(0);
    do
        block = malloc(8);
    while (*(size_t *)((char *)block + 24) - 1 != (size_t)(end - (char *)block - 16));
    memset(block, 0xff, 32 + (block == nullptr));
}

int main(int count, char **arguments)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 1; i < count; i++) {
        std::string step = arguments[i];
        if (step == "ready") {
            printf("ready %d\n", getpid());
            fflush(stdout);
            getchar();
        } else if (step == "step") {
            step_through_calls();
        } else if (step == "damage") {
            damage_heap();
        } else {
            culprit(step, atol(arguments[++i]));
        }
    }
}
