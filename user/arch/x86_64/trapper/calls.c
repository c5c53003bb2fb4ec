/* The program's system calls, each of which arrives as a SIGSYS and has not been made yet. */
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>

#include "trapper/trapper.h"

#define CLONE_STUBS 64
#define CLONE_STUB_SIZE 16
/* The program's handler, a call in it, and the code of both. */
#define FRAMES_ON_A_SIGNAL_STACK 3

enum child {
    CHILD_THREAD,
    CHILD_FORKED,
    CHILD_BORROWING, /* it shares the memory but not the handlers, and keeps the key open */
};

/* What each of clone_stubs stands for. */
static struct clone_site {
    uint64_t ip, blocked;
    enum child child;
    bool was_closed;
} sites[CLONE_STUBS];

uint64_t calls_finish_clone(long result, const char *stub);

static void make_again_untrapped(struct context *context, enum trap_notice reason)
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

static void make_child(struct context *context, uint64_t flags, uint64_t fs_base)
{
    if (flags & CLONE_SETTLS)
        blocks_reserve_thread(fs_base);
    struct clone_site site = {context->rip, signals_blocked(),
                              !(flags & CLONE_VM)     ? CHILD_FORKED
                              : flags & CLONE_SIGHAND ? CHILD_THREAD
                                                      : CHILD_BORROWING,
                              key_set_in(context, false)};
    uint64_t mask = life_lock(), index = 0;
    while (index < CLONE_STUBS && sites[index].ip &&
           (sites[index].ip != site.ip || sites[index].blocked != site.blocked ||
            sites[index].child != site.child || sites[index].was_closed != site.was_closed))
        index++;
    if (index < CLONE_STUBS)
        sites[index] = site;
    life_unlock(mask);
    if (index == CLONE_STUBS || (site.child == CHILD_FORKED && (flags & CLONE_CLEAR_SIGHAND)))
        make_again_untrapped(context, NOTICE_ODD_CALL);
    else
        context->rip = (uint64_t)clone_stubs + index * CLONE_STUB_SIZE;
}

/* In the parent and in the child. Returns where the program goes on. */
uint64_t calls_finish_clone(long result, const char *stub)
{
    const struct clone_site *site = &sites[(stub - clone_stubs) / CLONE_STUB_SIZE];
    if (result) {
        key_set(site->was_closed);
    } else if (site->child != CHILD_BORROWING) {
        signals_set_blocked(site->blocked);
        life_enter_child(site->child == CHILD_FORKED);
        key_set(trapper.rests_closed);
    }
    return site->ip;
}

/* A handler can run under such a call's mask, so the call is made here, with ours left out. */
static void wait_with_mask(struct context *context, unsigned argument, bool is_indirect)
{
    uint64_t arguments[] = {context->rdi, context->rsi, context->rdx,
                            context->r10, context->r8,  context->r9};
    uint64_t *pointer = &arguments[argument], mask, mask_and_size[2];
    if (is_indirect && life_can_read(*pointer, sizeof mask_and_size)) {
        __builtin_memcpy(mask_and_size, (const void *)*pointer, sizeof mask_and_size);
        *pointer = (uint64_t)mask_and_size;
        pointer = mask_and_size;
    }
    if (!life_can_read(*pointer, sizeof mask) || !(*(const uint64_t *)*pointer & OUR_SIGNALS)) {
        make_in_stub(context);
        return;
    }
    mask = *(const uint64_t *)*pointer & ~OUR_SIGNALS;
    *pointer = (uint64_t)&mask;
    context->rax = system_call6((long)context->rax, arguments[0], arguments[1], arguments[2],
                                arguments[3], arguments[4], arguments[5]);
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
    case __NR_sigaltstack:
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

static void make_child_by_arguments(struct context *context)
{
    const struct clone_args *arguments = (const void *)context->rdi;
    if (life_can_read(context->rdi, CLONE_ARGS_SIZE_VER0))
        make_child(context, arguments->flags, arguments->tls);
    else
        context->rax = -EFAULT;
}

void calls_dispatch(struct context *context, bool is_native)
{
    enum trap_notice unsupported_reason = NOTICE_NONE;
    if (!life_check() || (unsupported_reason = is_native ? prepare(context) : NOTICE_ODD_CALL)) {
        make_again_untrapped(context, unsupported_reason);
        return;
    }
    switch (context->rax) {
    case __NR_rt_sigaction:
        context->rax = signals_change_action(context);
        break;
    case __NR_rt_sigprocmask:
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
    case __NR_fork:
        make_child(context, 0, 0);
        break;
    case __NR_vfork:
        make_child(context, CLONE_VM, 0);
        break;
    case __NR_clone:
        make_child(context, context->rdi, context->r8);
        break;
    case __NR_clone3:
        make_child_by_arguments(context);
        break;
    default:
        make_in_stub(context);
    }
}
