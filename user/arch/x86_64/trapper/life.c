/* The trapper's start and end, its lock, and its messages to the collector. */
#include <linux/mman.h>
#include <linux/prctl.h>

#include "target/recorder/host.h"
#include "trapper/trapper.h"

struct trapper trapper;
static uint32_t has_begun, is_locked;
static char selector; /* the kernel reads it at each system call of each thread */

uint64_t life_lock(void)
{
    uint64_t all = UINT64_MAX, mask = 0;
    system_call(__NR_rt_sigprocmask, SIG_SETMASK, (uint64_t)&all, (uint64_t)&mask, sizeof mask);
    while (__atomic_exchange_n(&is_locked, true, __ATOMIC_ACQUIRE))
        system_call(__NR_sched_yield, 0, 0, 0, 0);
    return mask;
}

void life_unlock(uint64_t mask)
{
    STORE(is_locked, false);
    system_call(__NR_rt_sigprocmask, SIG_SETMASK, (uint64_t)&mask, 0, sizeof mask);
}

bool life_can_read(uint64_t address, uint64_t size)
{
    return address && kernel_can_read(address) && kernel_can_read(address + size - 8);
}

bool life_can_write(uint64_t address, uint64_t size)
{
    return size < UINT64_MAX - PAGE_BYTES &&
           !system_call(__NR_madvise, PAGE_FLOOR(address), address % PAGE_BYTES + size,
                        MADV_POPULATE_WRITE, 0);
}

static struct recorder_thread *recorded_thread(void)
{
    if (THIS_THREAD->recorder_id != trapper.recorder_id)
        return 0;
    struct recorder_thread *thread = THIS_THREAD->self;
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
    long key = registers_have_keys() ? system_call(__NR_pkey_alloc, 0, 0, 0, 0) : -1;
    if (key < 0 || !life_can_write((uint64_t)&trapper, 1) || !dispatch_calls())
        return NOTICE_UNSUPPORTED;

    trapper.key = key;
    trapper.rests_closed = process->trap.choice != CHOICE_BUFFERS;
    trapper.is_for_watches = process->trap.choice == CHOICE_WATCHES;
    uint64_t fs_base = 0;
    system_call(__NR_arch_prctl, ARCH_GET_FS, (uint64_t)&fs_base, 0, 0);
    blocks_reserve_thread(fs_base);

    uint64_t mask = life_lock();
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
        if (refusal)
            life_send(TRAP_NOTICE, refusal, 0, 0, 0);
    }
    return trapper.key && life_check();
}

void life_lift(enum trap_notice reason)
{
    uint64_t mask = life_lock();
    if (!trapper.is_lifted) {
        blocks_forget_all();
        signals_give_back();
        STORE(selector, SYSCALL_DISPATCH_FILTER_ALLOW);
        STORE(trapper.is_lifted, true);
        if (reason)
            life_send(TRAP_NOTICE, reason, 0, 0, 0);
    }
    life_unlock(mask);
}

struct recorder_thread *life_check(void)
{
    if (LOAD(trapper.is_lifted))
        return 0;
    struct recorder_thread *thread = recorded_thread();
    if (thread && !LOAD(thread->process->trap.is_halted) && !thread->process->is_sandboxed)
        return thread;
    life_lift(thread && thread->process->is_sandboxed ? NOTICE_SANDBOX : NOTICE_NONE);
    return 0;
}

void life_enter_child(bool is_forked)
{
    if (is_forked) {
        is_locked = false;
        /* Its ledgers start empty. */
        uint64_t mask = life_lock();
        blocks_forget_all();
        life_unlock(mask);
    }
    if (life_check() && !dispatch_calls())
        life_lift(NOTICE_ODD_CALL);
    struct recorder_thread *thread = is_forked ? life_check() : 0;
    if (thread)
        blocks_on_event(thread, 0);
}
