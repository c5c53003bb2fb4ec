/*
 * The kernel reads a futex as a thread begins to wait, so the page would have to stay open for a
 * time that is not known. A thread waits on a word of its own instead, and wakings are passed on.
 */
#include <linux/futex.h>

#include "trapper/relay.h"
#include "trapper/turns.h"

enum {
    WORD,
    OPERATION,
    VALUE,
    SECOND_WORD = 4,
    BITS,
};

static struct spin_lock lock;
static struct futex_waiter *waiters; /* the oldest first */
static bool are_over;

/* Address 0 stands for all. Returns how many it woke. */
static int wake(uint64_t address, uint32_t bits, int most)
{
    int count = 0;
    spin_lock(&lock);
    for (struct futex_waiter **link = &waiters; *link && count < most;) {
        struct futex_waiter *waiter = *link;
        if (address && (waiter->address != address || !(waiter->bits & bits))) {
            link = &waiter->next;
            continue;
        }
        *link = waiter->next;
        STORE(waiter->is_woken, true);
        system_futex((uint64_t)&waiter->is_woken, FUTEX_WAKE_PRIVATE, 1, 0);
        count++;
    }
    spin_unlock(&lock);
    return count;
}

static bool prepare_wait(struct call *call, uint32_t bits)
{
    uint64_t *arguments = call->arguments, address = arguments[WORD];
    if (turns_are_for_one_thread() || address % 4 || !pages_open(address, 4))
        return true;
    /* In its turn, so a thread that changes the word will find it among the waiters. */
    if (*(const uint32_t *)address != (uint32_t)arguments[VALUE]) {
        call->result = -EAGAIN;
        return false;
    }
    spin_lock(&lock);
    struct futex_waiter **link = &waiters;
    while (*link)
        link = &(*link)->next;
    if (!are_over) {
        call->waiter = (struct futex_waiter){.address = address, .bits = bits};
        *link = &call->waiter;
        arguments[WORD] = (uint64_t)&call->waiter.is_woken;
        arguments[OPERATION] |= FUTEX_PRIVATE_FLAG;
        arguments[VALUE] = false;
    }
    spin_unlock(&lock);
    return true;
}

static bool prepare_wake(struct call *call, uint32_t bits)
{
    int most = (int)call->arguments[VALUE] > 0 ? (int)call->arguments[VALUE] : 1;
    /* No thread can begin to wait between this and the call. */
    if (!(call->arguments[OPERATION] & FUTEX_PRIVATE_FLAG))
        pages_open(call->arguments[WORD], 4);
    call->result = call->woken = wake(call->arguments[WORD], bits, most);
    call->arguments[VALUE] -= call->woken;
    return call->woken < most;
}

bool futexes_prepare(struct call *call)
{
    const uint64_t *arguments = call->arguments;
    switch ((int)arguments[OPERATION] & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
        return prepare_wait(call, FUTEX_BITSET_MATCH_ANY);
    case FUTEX_WAIT_BITSET:
        return prepare_wait(call, arguments[BITS]);
    case FUTEX_WAKE:
        return !arguments[WORD] || prepare_wake(call, FUTEX_BITSET_MATCH_ANY);
    case FUTEX_WAKE_BITSET:
        return !arguments[WORD] || prepare_wake(call, arguments[BITS]);
    /* The kernel writes to these words when the wait ends. */
    case FUTEX_WAIT_REQUEUE_PI:
        blocks_reserve_recent(arguments[SECOND_WORD], 4);
        __attribute__((fallthrough));
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
        blocks_reserve_recent(arguments[WORD], 4);
        return true;
    default:
        return true;
    }
}

static bool finish_wait(struct call *call, bool was_made)
{
    uint64_t address = call->arguments[WORD];
    /* Its page was closed just before the kernel read it, or read it again after a stop. */
    if (!call->waiter.address)
        return was_made && !(call->has_copies && call->result == -EFAULT &&
                             (pages_are_closed(address, 4) || life_can_write(address, 4)));
    spin_lock(&lock);
    for (struct futex_waiter **link = &waiters; *link; link = &(*link)->next) {
        if (*link == &call->waiter) {
            *link = call->waiter.next;
            break;
        }
    }
    spin_unlock(&lock);
    if (call->waiter.is_woken)
        call->result = 0;
    return was_made || call->waiter.is_woken;
}

/* A waiter must put up with being woken early, so none needs to be moved or picked out. */
static void wake_all_on(uint64_t address)
{
    if (address)
        wake(address, FUTEX_BITSET_MATCH_ANY, INT32_MAX);
}

bool futexes_finish(struct call *call, bool was_made)
{
    switch ((int)call->arguments[OPERATION] & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return finish_wait(call, was_made);
    case FUTEX_WAKE_OP:
        wake_all_on(call->arguments[SECOND_WORD]);
        __attribute__((fallthrough));
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        wake_all_on(call->arguments[WORD]);
        return was_made;
    default:
        call->result += call->result < 0 ? 0 : call->woken;
        return was_made;
    }
}

void futexes_end(void)
{
    STORE(are_over, true);
    wake(0, 0, INT32_MAX);
}

void futexes_enter_fork(void)
{
    waiters = 0;
    spin_unlock(&lock);
}
