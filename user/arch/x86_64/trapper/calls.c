/* The program's system calls, each of which arrives as a SIGSYS and has not been made yet. */
#include <linux/mman.h>
#include <linux/prctl.h>

#include "trapper/relay.h"
#include "trapper/turns.h"

/* The program's handler, a call in it, and the code of both. */
#define FRAMES_ON_A_SIGNAL_STACK 3
/* Enough for what an imitated call's argument points to, and a ucontext_t around a mask. */
#define NEAR_BYTES UINT64_C(512)
/* With five to spare, the kernel refuses no call for the number of mappings. */
#define PROBE_PAGES 5
/* Since Linux 6.7. They would miss the waiters of futexes.c. */
#define NR_FUTEX_WAKE 454
#define NR_FUTEX_REQUEUE 456

#define ARGUMENTS_OF(context)                                                          \
    {                                                                                  \
        (context)->rdi, (context)->rsi, (context)->rdx, (context)->r10, (context)->r8, \
            (context)->r9                                                              \
    }

void calls_make_again_untrapped(struct context *context, enum trap_notice reason)
{
    life_lift(reason);
    context->rip -= SYSCALL_SIZE;
}

static void make_in_stub(struct context *context)
{
    context->r11 = key_set_in(context, false);
    context->rcx = context->rip;
    context->rip = (uint64_t)call_stub;
}

void calls_leave_stub(struct context *context)
{
    uint64_t past = context->rip - (uint64_t)call_stub_call;
    if (past > SYSCALL_SIZE)
        return;
    const uint64_t *saved = (const uint64_t *)context->rsp;
    key_set_in(context, saved[0]);
    context->rip = saved[1] - SYSCALL_SIZE + past;
    context->rsp += 2 * sizeof *saved + RED_ZONE;
}

static void make_here(struct context *context, const uint64_t *arguments)
{
    context->rax = system_call6((long)context->rax, arguments[0], arguments[1], arguments[2],
                                arguments[3], arguments[4], arguments[5]);
}

/* A handler can run under such a call's mask, so the call is made with ours left out. */
static void wait_with_mask(struct context *context, unsigned argument, bool is_indirect)
{
    uint64_t arguments[] = ARGUMENTS_OF(context);
    uint64_t *pointer = &arguments[argument], mask, mask_and_size[2];
    pages_open(*pointer, sizeof mask_and_size);
    if (is_indirect && life_can_read(*pointer, sizeof mask_and_size)) {
        __builtin_memcpy(mask_and_size, (const void *)*pointer, sizeof mask_and_size);
        *pointer = (uint64_t)mask_and_size;
        pointer = mask_and_size;
        pages_open(*pointer, sizeof mask);
    }
    bool has_mask = life_can_read(*pointer, sizeof mask);
    uint64_t given = has_mask ? *(const uint64_t *)*pointer : 0;
    mask = given & ~OUR_SIGNALS;
    if (has_mask)
        *pointer = (uint64_t)&mask;
    if (relay_is_needed(context->rax))
        relay_make(context, arguments, has_mask ? &mask : 0);
    else if (given & OUR_SIGNALS)
        make_here(context, arguments);
    else
        make_in_stub(context);
}

static bool has_room_for_mappings(void)
{
    long start = system_call6(__NR_mmap, 0, PROBE_PAGES * PAGE_BYTES, PROT_NONE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (start < 0)
        return false;
    bool has_room = true;
    for (unsigned page = 1; page < PROBE_PAGES; page += 2)
        has_room &=
            !system_call(__NR_mprotect, start + page * PAGE_BYTES, PAGE_BYTES, PROT_READ, 0);
    system_call(__NR_munmap, start, PROBE_PAGES * PAGE_BYTES, 0, 0);
    return has_room;
}

/* Closed pages split mappings. The program gets those back once it has reached the limit. */
static void change_mappings(struct context *context, const uint64_t *arguments)
{
    uint64_t number = context->rax;
    /* Pages that stay trapped through these two are closed again afterwards. */
    if (number == __NR_mprotect || number == __NR_madvise)
        pages_open(arguments[0], arguments[1]);
    make_here(context, arguments);
    long result = (long)context->rax;
    bool has_failed = number == __NR_brk ? (uint64_t)result < arguments[0]
                                         : result == -ENOMEM || result == -EAGAIN;
    if (has_failed && LOAD(trapped_pages.count) && !has_room_for_mappings()) {
        context->rax = number;
        calls_make_again_untrapped(context, NOTICE_TOO_MANY_MAPPINGS);
    }
}

/* Both at once, as the wait for the turn lets other threads close pages. */
static void open_near(uint64_t first, uint64_t second)
{
    if (!pages_are_closed(first - NEAR_BYTES, first ? 2 * NEAR_BYTES : 0) &&
        !pages_are_closed(second - NEAR_BYTES, second ? 2 * NEAR_BYTES : 0))
        return;
    turns_take();
    pages_open(first - NEAR_BYTES, 2 * NEAR_BYTES);
    pages_open(second - NEAR_BYTES, 2 * NEAR_BYTES);
}

/* The kernel marks them after the thread's last instruction, when it can close no page again. */
static bool holds_robust_mutexes(void)
{
    uint64_t head = 0, size;
    system_call(__NR_get_robust_list, 0, (uint64_t)&head, (uint64_t)&size, 0);
    return head && life_can_read(head, sizeof head) && *(const uint64_t *)head != head;
}

/* False if the stack has no room for our signals on top of the program's. */
static bool accept_signal_stack(const struct context *context)
{
    const struct {
        uint64_t start;
        int flags;
        uint64_t size;
    } *stack = (const void *)context->rdi;
    if (!life_can_read(context->rdi, sizeof *stack) || (stack->flags & SS_DISABLE))
        return true;
    blocks_reserve(stack->start, stack->size);
    return stack->size >= FRAMES_ON_A_SIGNAL_STACK * registers_frame_size(context);
}

/* For a call that the kernel can make as it is. Returns why trapping must end, if so. */
static enum trap_notice prepare(const struct context *context)
{
    uint64_t address = context->rdi, size = context->rsi;
    switch (context->rax) {
    case __NR_munmap:
        blocks_vacate(address, size, true);
        /* musl's threads unmap the stack that they run on. */
        return context->rsp - address < size ? NOTICE_ODD_CALL : NOTICE_NONE;
    case __NR_mmap:
        if (context->r10 & MAP_FIXED)
            blocks_vacate(address, size, true);
        return NOTICE_NONE;
    case __NR_mremap:
        blocks_vacate(address, size, false);
        if (context->r10 & MREMAP_FIXED)
            blocks_vacate(context->r8, context->rdx, true);
        return NOTICE_NONE;
    case __NR_mprotect:
    case __NR_pkey_mprotect:
        if (context->rax == __NR_pkey_mprotect || (context->rdx & PROT_EXEC))
            blocks_reserve(address, size);
        else if (context->rdx != (PROT_READ | PROT_WRITE))
            blocks_vacate(address, size, false);
        return NOTICE_NONE;
    case __NR_arch_prctl:
        if (context->rdi == ARCH_SET_FS)
            blocks_reserve_thread(context->rsi);
        return NOTICE_NONE;
    case __NR_exit:
        return !trapper.key && holds_robust_mutexes() ? NOTICE_ROBUST_MUTEX : NOTICE_NONE;
    case NR_FUTEX_WAKE:
    case NR_FUTEX_REQUEUE:
        return trapper.key ? NOTICE_NONE : NOTICE_ODD_CALL;
    case __NR_sigaltstack:
        /* It is made after the handler, whose return would undo it. */
        if (pages_are_closed(context->rdi, sizeof(stack_t)) ||
            pages_are_closed(context->rsi, sizeof(stack_t)))
            return NOTICE_ODD_CALL;
        return accept_signal_stack(context) ? NOTICE_NONE : NOTICE_SMALL_SIGNAL_STACK;
    case __NR_io_setup:
    case __NR_io_uring_setup:
        return NOTICE_ASYNCHRONOUS_IO;
    case __NR_seccomp:
        return NOTICE_SANDBOX;
    case __NR_prctl:
        return (int)context->rdi == PR_SET_SECCOMP                 ? NOTICE_SANDBOX
               : (int)context->rdi == PR_SET_SYSCALL_USER_DISPATCH ? NOTICE_ODD_CALL
                                                                   : NOTICE_NONE;
    default:
        return NOTICE_NONE;
    }
}

static void return_from_signal(struct context *context)
{
    struct context *interrupted = (struct context *)context->rsp;
    if (life_can_read(context->rsp, sizeof *interrupted))
        interrupted->mask &= ~OUR_SIGNALS;
    key_set_in(context, false);
    context->rip = (uint64_t)signal_return;
}

void calls_dispatch(struct context *context, bool is_native)
{
    enum trap_notice unsupported_reason = NOTICE_NONE;
    if (!life_check() || (unsupported_reason = is_native ? prepare(context) : NOTICE_ODD_CALL)) {
        calls_make_again_untrapped(context, unsupported_reason);
        return;
    }
    const uint64_t arguments[] = ARGUMENTS_OF(context);
    switch (context->rax) {
    case __NR_rt_sigaction:
        open_near(context->rsi, context->rdx);
        context->rax = signals_change_action(context);
        break;
    case __NR_rt_sigprocmask:
        open_near(context->rsi, context->rdx);
        context->rax = signals_change_mask(context);
        break;
    case __NR_rt_sigreturn:
        return_from_signal(context);
        break;
    case __NR_rt_sigsuspend:
        wait_with_mask(context, 0, false);
        break;
    case __NR_ppoll:
        wait_with_mask(context, 3, false);
        break;
    case __NR_epoll_pwait:
    case __NR_epoll_pwait2:
        wait_with_mask(context, 4, false);
        break;
    case __NR_pselect6:
        wait_with_mask(context, 5, true);
        break;
    case __NR_mmap:
    case __NR_munmap:
    case __NR_mremap:
    case __NR_mprotect:
    case __NR_madvise:
    case __NR_brk:
        change_mappings(context, arguments);
        break;
    case __NR_fork:
    case __NR_vfork:
    case __NR_clone:
    case __NR_clone3:
        clones_dispatch(context);
        break;
    case __NR_exit:
        turns_remove_thread();
        make_here(context, arguments);
        break;
    /* The return from this handler would undo these. */
    case __NR_sigaltstack:
    case __NR_pkey_alloc:
        make_in_stub(context);
        break;
    default:
        if (relay_is_needed(context->rax))
            relay_make(context, arguments, 0);
        else
            make_in_stub(context);
    }
}
