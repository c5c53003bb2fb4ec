/* Keeps OUR_SIGNALS ours and unblocked, while the program sees the handlers and masks it set. */
#include <linux/audit.h>
#include <linux/sched.h>
#include <stddef.h>

#include "trapper/relay.h"
#include "trapper/turns.h"

/* In glibc's ucontext_t, the floating-point state follows a mask of this size. */
#define LIBC_MASK_BYTES 128

enum {
    HANDLER_DEFAULT,
    HANDLER_IGNORE,
};

struct action {
    uint64_t handler, flags, restorer, mask;
};

uint64_t on_signal(int signal, const struct details *details, struct context *context,
                   uint64_t *return_address);

static struct action actions[LAST_SIGNAL + 1]; /* the program's */
static uint8_t blocked[MAX_TIDS];
static bool keeps_blocked; /* lifting was for the sake of a blocked signal */

static uint8_t *own_blocked(void)
{
    return &blocked[own_tid()];
}

/* The bits of OUR_SIGNALS stay distinct when the bytes of a mask are ORed together. */
uint64_t signals_blocked(void)
{
    return *own_blocked() * UINT64_C(0x01010101) & OUR_SIGNALS;
}

void signals_set_blocked(uint64_t mask)
{
    mask &= OUR_SIGNALS;
    *own_blocked() = mask | mask >> 8 | mask >> 24;
}

static long kernel_action(int signal, const struct action *action, struct action *old)
{
    return system_call(__NR_rt_sigaction, signal, (uint64_t)action, (uint64_t)old, 8);
}

/* Cancellation unwinds the stack, which must not seem to end in call_stub. */
static bool is_always_taken(int signal)
{
    return (SIGNAL_BIT(signal) & OUR_SIGNALS) ||
           (signal == SIGNAL_CANCEL && actions[signal].handler > HANDLER_IGNORE);
}

/* Without a key, a handler must wait for its turn and find the pages closed. */
static bool is_taken(int signal)
{
    return is_always_taken(signal) || (!trapper.key && actions[signal].handler > HANDLER_IGNORE);
}

uint64_t signals_with_handlers(void)
{
    uint64_t signals = OUR_SIGNALS;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        signals |= actions[signal].handler > HANDLER_IGNORE ? SIGNAL_BIT(signal) : 0;
    return signals;
}

static void install(int signal)
{
    struct action action = actions[signal];
    action.mask &= ~OUR_SIGNALS;
    if (SIGNAL_BIT(signal) & OUR_SIGNALS)
        action.flags &= SA_ONSTACK | SA_RESTART;
    if (is_taken(signal))
        action = (struct action){(uint64_t)signal_entry, action.flags | SA_SIGINFO | SA_RESTORER,
                                 (uint64_t)signal_return, UINT64_MAX};
    kernel_action(signal, &action, 0);
}

void signals_take(void)
{
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        kernel_action(signal, 0, &actions[signal]);
        if (is_taken(signal) || (actions[signal].mask & OUR_SIGNALS))
            install(signal);
    }
}

/* The kernel's copy is the newer one, after SA_RESETHAND. */
static struct action seen_action(int signal)
{
    struct action action = actions[signal];
    if (!is_taken(signal)) {
        kernel_action(signal, 0, &action);
        action.mask |= actions[signal].mask & OUR_SIGNALS;
    }
    return action;
}

void signals_give_back(void)
{
    /* For another thread, or for an open step, a signal may be on its way to our handler. */
    bool is_alone = !steps_are_open() && !system_call(__NR_unshare, CLONE_THREAD, 0, 0, 0);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct action action = seen_action(signal);
        if (is_always_taken(signal) ? is_alone
                                    : action.handler > HANDLER_IGNORE &&
                                          (is_taken(signal) || (action.mask & OUR_SIGNALS)))
            kernel_action(signal, &action, 0);
    }
}

static long change_action(int signal, const struct action *wanted, struct action *old)
{
    if (trapper.is_lifted)
        return kernel_action(signal, wanted, old);
    if (wanted && !life_can_read((uint64_t)wanted, sizeof *wanted))
        return -EFAULT;
    struct action before = seen_action(signal);
    if (wanted) {
        actions[signal] = *wanted;
        install(signal);
    }
    /* The real call shows whether it can be written. */
    long result = kernel_action(signal, 0, old);
    if (old && !result)
        *old = before;
    return result;
}

long signals_change_action(const struct context *context)
{
    int signal = (int)context->rdi;
    if (signal < 1 || signal > LAST_SIGNAL || signal == SIGKILL || signal == SIGSTOP ||
        context->r10 != 8)
        return system_call(__NR_rt_sigaction, signal, context->rsi, context->rdx, context->r10);
    uint64_t mask = life_lock();
    long result = change_action(signal, (const void *)context->rsi, (void *)context->rdx);
    life_unlock(mask);
    return result;
}

/* swapcontext() and setcontext() set the mask that lies in the context which they then enter. */
static void notice_coroutine(uint64_t mask_address)
{
    const struct context *next = (const void *)(mask_address - offsetof(struct context, mask));
    if (life_can_read((uint64_t)next, sizeof *next) &&
        (uint64_t)next->extended == mask_address + LIBC_MASK_BYTES &&
        next->rsp - next->stack_start < next->stack_size)
        blocks_reserve_recent(next->stack_start, next->stack_size);
}

long signals_change_mask(struct context *context)
{
    int how = (int)context->rdi;
    uint64_t *old = (uint64_t *)context->rdx, before = context->mask | signals_blocked();
    if (context->r10 != 8)
        return -EINVAL;
    if (context->rsi) {
        if (!life_can_read(context->rsi, 8))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        if (how == SIG_SETMASK)
            notice_coroutine(context->rsi);
        uint64_t given = *(const uint64_t *)context->rsi;
        uint64_t mask = how == SIG_SETMASK ? given
                        : how == SIG_BLOCK ? before | given
                                           : before & ~given;
        signals_set_blocked(mask);
        context->mask = mask & ~OUR_SIGNALS;
    }
    long result = system_call(__NR_rt_sigprocmask, SIG_BLOCK, 0, (uint64_t)old, 8);
    if (old && !result)
        *old = before;
    return result;
}

void signals_raise_again(const struct details *details, bool to_any_thread)
{
    int signal = details->signal;
    long pid = system_call(__NR_getpid, 0, 0, 0, 0), tid = system_call(__NR_gettid, 0, 0, 0, 0);
    if (!to_any_thread)
        system_call(__NR_rt_tgsigqueueinfo, pid, tid, signal, (uint64_t)details);
    else if (system_call(__NR_rt_sigqueueinfo, pid, signal, (uint64_t)details, 0) != 0)
        system_call(__NR_kill, pid, signal, 0, 0);
}

/* A signal that was sent to a thread that blocks it must wait, so it has to be really blocked. */
static bool put_off(int signal, const struct details *details, struct context *context)
{
    if (details->code > 0 || (LOAD(trapper.is_lifted) && !keeps_blocked) ||
        !(signals_blocked() & SIGNAL_BIT(signal)))
        return false;
    keeps_blocked = true;
    life_lift(NOTICE_BLOCKED_SIGNAL);
    context->mask |= SIGNAL_BIT(signal);
    signals_set_blocked(signals_blocked() & ~SIGNAL_BIT(signal));
    signals_raise_again(details, details->code != SI_TKILL);
    return true;
}

/* A relayed call may have been made on the signal stack, where its SIGSYS was handled. */
static bool is_on_wrong_stack(const struct context *context, const struct action *action)
{
    return !(action->flags & SA_ONSTACK) &&
           (uint64_t)context - context->stack_start < context->stack_size &&
           context->rsp - context->stack_start >= context->stack_size;
}

/* Does what the kernel would have done. Returns the program's handler, if one is to run. */
static uint64_t pass_on(int signal, const struct details *details, struct context *context,
                        uint64_t *return_address)
{
    uint64_t mask = relay_leave(context);
    pages_close();
    turns_offer();
    if (put_off(signal, details, context))
        return 0;
    struct action action = actions[signal];
    /* The kernel knows best what to do if the handler has just been removed. */
    if (!(SIGNAL_BIT(signal) & OUR_SIGNALS) &&
        (action.handler <= HANDLER_IGNORE ||
         (is_on_wrong_stack(context, &action) && mask == context->mask &&
          !(action.flags & SA_RESETHAND)))) {
        signals_raise_again(details, false);
        return 0;
    }
    if (action.handler == HANDLER_IGNORE && details->code <= 0)
        return 0;
    if (action.handler <= HANDLER_IGNORE) {
        life_lift(NOTICE_NONE);
        kernel_action(signal, &(struct action){HANDLER_DEFAULT}, 0);
        signals_raise_again(details, false);
        return 0;
    }
    if (action.flags & SA_RESETHAND)
        actions[signal].handler = HANDLER_DEFAULT;
    calls_leave_stub(context);
    mask |= action.mask | (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(signal));
    set_mask(mask & (LOAD(trapper.is_lifted) ? UINT64_MAX : ~OUR_SIGNALS));
    *return_address = action.restorer;
    return action.handler;
}

/* After lifting, a new handler of the program's may take ours for its predecessor, and call it. */
static uint64_t stand_in(int signal)
{
    uint64_t handler = actions[signal].handler;
    if (handler == HANDLER_DEFAULT) {
        kernel_action(signal, &actions[signal], 0);
        system_call(__NR_tkill, system_call(__NR_gettid, 0, 0, 0, 0), signal, 0, 0);
    }
    return handler > HANDLER_IGNORE ? handler : 0;
}

uint64_t on_signal(int signal, const struct details *details, struct context *context,
                   uint64_t *return_address)
{
    /* The kernel's frame has the context just above the return address. */
    if ((uint64_t)context != (uint64_t)(return_address + 1))
        return stand_in(signal);
    if (signal == SIGSEGV && steps_own_fault(details, context))
        steps_begin(context);
    else if (signal == SIGSYS && details->code == SYS_USER_DISPATCH)
        calls_dispatch(context, details->architecture == AUDIT_ARCH_X86_64);
    else if (turns_claim_signal(details))
        life_check();
    else if (signal != SIGTRAP || details->code != TRAP_TRACE || !steps_end(context))
        return pass_on(signal, details, context, return_address);
    if (!steps_include(context) && !clones_include(context)) {
        pages_close();
        turns_offer();
    }
    return 0;
}
