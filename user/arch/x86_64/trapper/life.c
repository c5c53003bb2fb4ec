/* The trapper's start and end, its lock, and its messages to the collector. */
#include <linux/mman.h>
#include <linux/prctl.h>

#include "recorder/this_thread.h"
#include "target/recorder/host.h"
#include "trapper/relay.h"
#include "trapper/turns.h"

struct trapper trapper;
static uint32_t has_begun, unsent_notice;
static struct spin_lock lock;
static char selector; /* the kernel reads it at each system call of each thread */

uint64_t life_lock(void)
{
    uint64_t mask = set_mask(UINT64_MAX);
    spin_lock(&lock);
    return mask;
}

void life_unlock(uint64_t mask)
{
    spin_unlock(&lock);
    set_mask(mask);
}

uint64_t life_lock_in_turn(void)
{
    uint64_t mask = set_mask(UINT64_MAX);
    turns_take();
    spin_lock(&lock);
    return mask;
}

void life_unlock_in_turn(uint64_t mask)
{
    spin_unlock(&lock);
    pages_close();
    turns_offer();
    set_mask(mask);
}

bool life_can_read(uint64_t address, uint64_t size)
{
    return address && kernel_can_read(address) && kernel_can_read(address + size - 8);
}

static bool populate(uint64_t address, uint64_t size, int advice)
{
    return size < UINT64_MAX - PAGE_BYTES &&
           !system_call(__NR_madvise, PAGE_FLOOR(address), address % PAGE_BYTES + size, advice, 0);
}

bool life_can_read_all(uint64_t address, uint64_t size)
{
    return populate(address, size, MADV_POPULATE_READ);
}

bool life_can_write(uint64_t address, uint64_t size)
{
    return populate(address, size, MADV_POPULATE_WRITE);
}

static struct recorder_thread *recorded_thread(void)
{
    if (this_thread()->recorder_id != trapper.recorder_id)
        return 0;
    struct recorder_thread *thread = this_thread()->self;
    return thread->process && collector_is_alive(thread->process) ? thread : 0;
}

void life_send(enum trap_event kind, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    struct host host = {.thread = recorded_thread()};
    struct event *event = host.thread ? host_begin_event(&host) : 0;
    if (!event)
        return;
    const uint64_t values[] = {kind, a, b, c, d};
    event->header = (struct event_header){
        .time = host_now(&host), .row = TRAP_ROW, .value_count = sizeof values / sizeof *values};
    __builtin_memcpy(event->words, values, sizeof values);
    host_end_event(&host, event);
}

static bool dispatch_calls(void)
{
    return !system_call6(__NR_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
                         (uint64_t)trapper_start, trapper_variables - trapper_start,
                         (uint64_t)&selector, 0);
}

static enum trap_notice start(const struct recorder_process *process)
{
    if (process->is_sandboxed)
        return NOTICE_SANDBOX;
    /* Only a thread itself can have its calls dispatched. */
    if (process->is_threaded)
        return NOTICE_THREADS_CAME_FIRST;
    if (!life_can_write((uint64_t)&trapper, 1) || !dispatch_calls())
        return NOTICE_UNSUPPORTED;

    registers_examine();
    long key = registers_have_keys ? system_call(__NR_pkey_alloc, 0, 0, 0, 0) : 0;
    trapper.key = key > 0 ? key : 0;
    trapper.rests_closed = process->trap.choice != CHOICE_BUFFERS;
    trapper.is_for_watches = process->trap.choice == CHOICE_WATCHES;
    uint64_t fs_base = 0;
    system_call(__NR_arch_prctl, ARCH_GET_FS, (uint64_t)&fs_base, 0, 0);
    blocks_reserve_thread(fs_base);

    uint64_t mask = life_lock();
    turns_start();
    signals_take();
    signals_set_blocked(mask);
    key_set(trapper.rests_closed);
    STORE(selector, SYSCALL_DISPATCH_FILTER_BLOCK);
    life_unlock(mask & ~OUR_SIGNALS);
    return NOTICE_NONE;
}

bool life_begin(struct recorder_thread *thread)
{
    const struct trap_setup *setup = &thread->process->trap;
    bool is_needed = setup->choice != CHOICE_WATCHES || LOAD(setup->watch_changes);
    if (is_needed && !LOAD(has_begun) && !__atomic_exchange_n(&has_begun, true, __ATOMIC_SEQ_CST)) {
        trapper.recorder_id = thread->recorder_id;
        enum trap_notice refusal = start(thread->process);
        STORE(trapper.is_lifted, refusal != NOTICE_NONE);
        STORE(trapper.has_started, true);
        if (refusal)
            life_send(TRAP_NOTICE, refusal, 0, 0, 0);
    }
    if (LOAD(trapper.has_started) && life_check())
        return true;
    uint32_t notice =
        LOAD(unsent_notice) ? __atomic_exchange_n(&unsent_notice, 0, __ATOMIC_SEQ_CST) : 0;
    if (notice)
        life_send(TRAP_NOTICE, notice, 0, 0, 0);
    return false;
}

/* A request for the turn may find a thread halfway through an event. The next event then tells. */
static void tell_of_lifting(enum trap_notice reason)
{
    struct recorder_thread *thread = recorded_thread();
    if (thread && thread->is_busy &&
        (reason == NOTICE_LONG_CALL || reason == NOTICE_TOO_MANY_MAPPINGS)) {
        count_loss(thread->process);
        STORE(unsent_notice, reason);
    } else if (reason) {
        life_send(TRAP_NOTICE, reason, 0, 0, 0);
    }
}

void life_lift(enum trap_notice reason)
{
    uint64_t mask = life_lock();
    if (!trapper.is_lifted) {
        blocks_forget_all();
        signals_give_back();
        STORE(selector, SYSCALL_DISPATCH_FILTER_ALLOW);
        STORE(trapper.is_lifted, true);
        futexes_end();
        turns_end();
        tell_of_lifting(reason);
    }
    life_unlock(mask);
}

struct recorder_thread *life_check(void)
{
    if (LOAD(trapper.is_lifted))
        return 0;
    struct recorder_thread *thread = recorded_thread();
    enum trap_notice reason = thread && thread->process->is_sandboxed ? NOTICE_SANDBOX
                              : pages_have_failed()                   ? NOTICE_TOO_MANY_MAPPINGS
                                                                      : NOTICE_NONE;
    if (thread && !LOAD(thread->process->trap.is_halted) && !reason)
        return thread;
    life_lift(reason);
    return 0;
}

void life_enter_child(bool is_forked)
{
    if (is_forked) {
        /* Its ledgers start empty. */
        pages_enter_fork();
        blocks_forget_all();
        futexes_enter_fork();
        turns_start();
    } else if (!turns_add_thread()) {
        life_lift(NOTICE_TOO_MANY_THREADS);
    }
    if (life_check() && !dispatch_calls())
        life_lift(NOTICE_ODD_CALL);
    struct recorder_thread *thread = is_forked ? life_check() : 0;
    if (thread)
        blocks_on_event(thread, 0);
}
