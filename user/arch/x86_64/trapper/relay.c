#include "trapper/relay.h"

#include <stddef.h>

#include "trapper/turns.h"

_Static_assert(offsetof(struct call, mask) == 56 && offsetof(struct call, result) == 64,
               "as in entry.S");

static void finish(struct call *call, bool was_made)
{
    if (call->has_copies)
        turns_come_back();
    else
        turns_end_call();
    if (call->number == __NR_futex)
        was_made = futexes_finish(call, was_made);
    operands_finish(call, was_made);
    if (was_made)
        call->context->rax = call->result;
    else
        call->context->rip -= SYSCALL_SIZE;
}

void relay_make(struct context *context, const uint64_t *arguments, const uint64_t *wait_mask)
{
    struct call call = {
        .number = context->rax, .mask = context->mask, .context = context, .wait_mask = wait_mask};
    __builtin_memcpy(call.arguments, arguments, sizeof call.arguments);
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
        relay_unblocked(&call);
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
