/* The program's new threads and processes. No handler runs until the child is in step with us. */
#include <linux/sched.h>

#include "trapper/turns.h"

#define CLONE_STUBS 64
#define CLONE_STUB_SIZE 16
/* Where in a thread's own area its libc has the kernel write the id. */
#define THREAD_AREA_BYTES 2048

enum child {
    CHILD_THREAD,
    CHILD_FORKED,
    CHILD_BORROWING, /* it shares the memory but not the handlers, and has all pages open */
};

/* What each of clone_stubs stands for. */
static struct clone_site {
    uint64_t ip, mask;
    enum child child;
    bool was_closed;
} sites[CLONE_STUBS];

uint64_t clones_finish(long result, const char *stub);

/* Under the lock. */
static uint64_t find_stub(struct clone_site site)
{
    uint64_t index = 0;
    while (index < CLONE_STUBS && sites[index].ip &&
           (sites[index].ip != site.ip || sites[index].mask != site.mask ||
            sites[index].child != site.child || sites[index].was_closed != site.was_closed))
        index++;
    if (index == CLONE_STUBS)
        return 0;
    sites[index] = site;
    return (uint64_t)clone_stubs + index * CLONE_STUB_SIZE;
}

static bool is_supported(enum child child, uint64_t flags)
{
    if (child == CHILD_FORKED)
        return !(flags & CLONE_CLEAR_SIGHAND);
    /* Without a key, pages are open only while the parent waits, and only threads take turns. */
    return trapper.key || flags & (child == CHILD_THREAD ? CLONE_THREAD : CLONE_VFORK);
}

static void reserve_for_thread(const struct clone_args *arguments)
{
    if (arguments->flags & CLONE_SETTLS)
        blocks_reserve_thread(arguments->tls);
    else if (arguments->stack)
        blocks_reserve(arguments->stack + arguments->stack_size - 1, 1);
    if (!trapper.key && (arguments->flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)) &&
        arguments->child_tid - arguments->tls >= THREAD_AREA_BYTES)
        blocks_reserve(arguments->child_tid, sizeof(uint32_t));
}

static void make_child(struct context *context, const struct clone_args *arguments)
{
    uint64_t flags = arguments->flags;
    struct clone_site site = {context->rip, context->mask | signals_blocked(),
                              !(flags & CLONE_VM)     ? CHILD_FORKED
                              : flags & CLONE_SIGHAND ? CHILD_THREAD
                                                      : CHILD_BORROWING,
                              key_set_in(context, false)};
    if (site.child == CHILD_THREAD)
        reserve_for_thread(arguments);
    pages_open_all();
    uint64_t mask = life_lock();
    uint64_t stub = is_supported(site.child, flags) ? find_stub(site) : 0;
    /* A fork keeps the lock, so that the child finds no change half made. */
    if (!stub || site.child != CHILD_FORKED)
        life_unlock(mask);
    if (!stub) {
        calls_make_again_untrapped(context, NOTICE_ODD_CALL);
        return;
    }
    turns_expect_threads(site.child == CHILD_THREAD);
    turns_begin_call();
    context->mask |= signals_with_handlers();
    context->rip = stub;
}

void clones_dispatch(struct context *context)
{
    struct clone_args arguments = {.flags =
                                       context->rax == __NR_vfork ? CLONE_VM | CLONE_VFORK : 0};
    if (context->rax == __NR_clone)
        arguments = (struct clone_args){.flags = context->rdi,
                                        .stack = context->rsi,
                                        .child_tid = context->r10,
                                        .tls = context->r8};
    if (context->rax == __NR_clone3) {
        pages_open(context->rdi, CLONE_ARGS_SIZE_VER0);
        if (!life_can_read(context->rdi, CLONE_ARGS_SIZE_VER0)) {
            context->rax = -EFAULT;
            return;
        }
        __builtin_memcpy(&arguments, (const void *)context->rdi, CLONE_ARGS_SIZE_VER0);
    }
    make_child(context, &arguments);
}

bool clones_include(const struct context *context)
{
    return context->rip - (uint64_t)clone_stubs < (uint64_t)CLONE_STUBS * CLONE_STUB_SIZE;
}

/* In the parent and in the child. Returns where the program goes on. */
uint64_t clones_finish(long result, const char *stub)
{
    const struct clone_site *site = &sites[(stub - clone_stubs) / CLONE_STUB_SIZE];
    if (site->child == CHILD_FORKED)
        life_unlock(UINT64_MAX);
    if (result) {
        turns_expect_threads(-(result < 0 && site->child == CHILD_THREAD));
        turns_end_call();
        pages_close();
        turns_offer();
        key_set(site->was_closed);
    } else if (site->child != CHILD_BORROWING) {
        signals_set_blocked(site->mask);
        life_enter_child(site->child == CHILD_FORKED);
        key_set(trapper.rests_closed);
    }
    set_mask(site->mask & ~OUR_SIGNALS);
    return site->ip;
}
