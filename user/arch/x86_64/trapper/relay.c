#include "trapper/relay.h"

#include <linux/time.h>
#include <stddef.h>

#include "trapper/turns.h"

#define EPOLL_TIMEOUT 3

_Static_assert(offsetof(struct call, mask) == 56 && offsetof(struct call, result) == 64,
               "as in entry.S");

static bool end_turn(struct call *call, bool was_made)
{
    if (call->has_copies)
        turns_come_back();
    else
        turns_end_call();
    if (call->number == __NR_futex)
        was_made = futexes_finish(call, was_made);
    operands_finish(call, was_made);
    return was_made;
}

static void finish(struct call *call, bool was_made)
{
    if (trapper.key ? was_made : end_turn(call, was_made))
        call->context->rax = call->result;
    else
        call->context->rip -= SYSCALL_SIZE;
}

static int64_t now_ms(void)
{
    struct __kernel_timespec now = {0};
    system_call(__NR_clock_gettime, CLOCK_MONOTONIC, (uint64_t)&now, 0, 0);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Even at an ignored one, which wakes a traced thread though another thread takes it. */
static bool fails_at_any_signal(uint64_t number)
{
    return number == __NR_epoll_wait || number == __NR_epoll_pwait || number == __NR_epoll_pwait2 ||
           number == __NR_rt_sigtimedwait || number == __NR_semop || number == __NR_semtimedop;
}

bool relay_is_needed(uint64_t number)
{
    return !trapper.key || fails_at_any_signal(number);
}

/* No handler has run if relay_unblocked() returns, so the wait goes on. */
static void make_unblocked(struct call *call)
{
    uint64_t number = call->number, *timeout = &call->arguments[EPOLL_TIMEOUT];
    bool is_epoll = number == __NR_epoll_wait || number == __NR_epoll_pwait;
    int64_t deadline = is_epoll && (int)*timeout > 0 ? now_ms() + (int)*timeout + 1 : 0;
    relay_unblocked(call);
    while (fails_at_any_signal(number) && call->result == -EINTR && !LOAD(trapper.is_lifted)) {
        if (deadline) {
            int64_t left = deadline - now_ms();
            *timeout = left < 0 ? 0 : left < INT32_MAX ? left : INT32_MAX;
        }
        relay_unblocked(call);
    }
}

void relay_make(struct context *context, const uint64_t *arguments, const uint64_t *wait_mask)
{
    struct call call = {
        .number = context->rax, .mask = context->mask, .context = context, .wait_mask = wait_mask};
    __builtin_memcpy(call.arguments, arguments, sizeof call.arguments);
    if (trapper.key) {
        make_unblocked(&call);
        finish(&call, true);
        return;
    }
    if (call.number == __NR_futex && !futexes_prepare(&call)) {
        context->rax = call.result;
        return;
    }
    struct signature signature = signature_of(&call);
    if (signature.kind == CALL_BLOCKING && !turns_are_for_one_thread() &&
        !operands_copy(&call, &signature))
        signature = (struct signature){.kind = CALL_UNKNOWN};
    if (call.has_copies) {
        pages_close();
        turns_go_away();
    } else {
        operands_open(&call, &signature);
        turns_begin_call();
    }
    const uint64_t *given = call.arguments;
    if (signature.kind == CALL_QUICK)
        call.result = system_call6((long)call.number, given[0], given[1], given[2], given[3],
                                   given[4], given[5]);
    else
        make_unblocked(&call);
    finish(&call, true);
}

uint64_t relay_leave(struct context *context)
{
    if (context->rip < (uint64_t)relay_start || context->rip >= (uint64_t)relay_end)
        return context->mask;
    struct call *call = (struct call *)context->rbx;
    /* To restart a call, the kernel steps back to it. */
    bool was_made = context->rip > (uint64_t)relay_call;
    if (context->rip == (uint64_t)relay_call + SYSCALL_SIZE)
        call->result = (long)context->rax;
    finish(call, was_made);
    registers_copy(context, call->context);
    return was_made && call->result == -EINTR && call->wait_mask ? *call->wait_mask : context->mask;
}
