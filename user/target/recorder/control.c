#include "target/recorder/control.h"

#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "recorder/this_thread.h"
#include "target/recorder/lock_all.h"
#include "target/recorder/python.h"

#define USER_ADDRESS_END (UINT64_C(1) << MAX_ADDRESS_BITS)
#define LOADER_ADDS 1 /* RT_ADD */

/* NULL if there is no channel, or the site is one that an earlier run has left. */
static struct recorder_process *find_process(const struct recorder_site *site)
{
    struct recorder_process *process = control_link()->process;
    if (!process || (control_link()->may_be_unmapped && !kernel_can_read((uint64_t)process)))
        return 0;
    return process->recorder_id == site->recorder_id ? process : 0;
}

/* NULL on the uprobe engine, and for a thread that records nothing. */
static struct recorder_thread *find_thread(const struct recorder_site *site)
{
    if (!control_link()->fork_marker)
        return 0;
    slot_pointer slot = this_thread();
    return slot->recorder_id == site->recorder_id && slot->process ? slot->self : 0;
}

/* Without an answer no thread may record, as a new one would have its creator's slot. */
static void insist(struct recorder_process *process, enum request_kind kind, uint32_t argument)
{
    if (system_ask(process, kind, argument) || !collector_is_alive(process))
        return;
    STORE(process->control.has_given_up, true);
    STORE(process->owner, 0);
}

void control_notice_foreign_slot(const struct recorder_site *site)
{
    struct recorder_process *process = find_process(site);
    if (process && !control_is_unseen_child())
        insist(process, ASK_SLOT_TAKEN, 0);
}

void control_notice_unseen_child(struct recorder_process *process)
{
    if (!__atomic_exchange_n(&process->control.has_unseen_child, true, __ATOMIC_SEQ_CST))
        system_ring(process);
}

bool control_guard_memory(struct recorder_process *process, uint64_t address, uint64_t size)
{
    /* The kernel refuses these. */
    if (address % MIN_PAGE_BYTES || !size || size > USER_ADDRESS_END - address ||
        address > USER_ADDRESS_END)
        return true;
    for (unsigned i = 0; i < MAX_SEGMENTS_MAPPED && process->segments[i].end; i++) {
        if (address < process->segments[i].end && address + size > process->segments[i].start) {
            insist(process, ASK_UNMAP, 0);
            return false;
        }
    }
    return true;
}

static void ask_unless_attached(struct recorder_process *process, enum request_kind kind,
                                uint32_t argument)
{
    if (!LOAD(process->control.is_attached))
        system_ask(process, kind, argument);
}

static void before_change(struct recorder_process *process, enum request_kind kind)
{
    if (!LOAD(process->control.is_attached))
        insist(process, kind, 0);
}

/* False if that cannot be told. */
static bool is_first_thread(const struct recorder_process *process)
{
    return !LOAD(process->is_sandboxed) &&
           system_call(__NR_gettid, 0, 0, 0, 0) == system_call(__NR_getpid, 0, 0, 0, 0);
}

static void forbid_ticks(struct recorder_process *process)
{
    if (process->uses_shared_clock || !control_link()->fork_marker)
        return;
    STORE(process->clock, cpu_ticks());
    STORE(process->uses_shared_clock, true);
}

/* Before the call, as a system call of ours or even cpu_ticks() may be fatal after it. */
static void before_seccomp(struct recorder_process *process, bool is_strict, uint64_t filter)
{
    /* A call with no filter only asks what the kernel supports. */
    if (!is_strict && !filter)
        return;
    if (!LOAD(process->is_sandboxed))
        insist(process, ASK_ATTACH, 0);
    STORE(process->is_sandboxed, true);
    if (is_strict && STRICT_SECCOMP_FORBIDS_TICKS)
        forbid_ticks(process);
}

static void before_prctl(struct recorder_process *process, const uint64_t *arguments)
{
    int operation = (int)arguments[0];
    if (operation == PR_SET_SECCOMP)
        before_seccomp(process, arguments[1] == SECCOMP_MODE_STRICT, arguments[2]);
    else if (operation == PR_SET_TSC)
        forbid_ticks(process);
    else if (operation == PR_SET_DUMPABLE && !arguments[1])
        insist(process, ASK_CREDENTIALS, true);
}

/* Drops the pages around those with probes. These differ from the file by the probes alone. */
static bool discard_around_probes(const struct control_state *control, uint64_t start,
                                  uint64_t size)
{
    uint64_t end = start + size, done = start;
    for (uint32_t i = 0; i < LOAD(control->kept_count) % (MAX_KEPT_SPANS + 1); i++) {
        struct address_span kept = control->kept[i];
        if (kept.end <= done || kept.start >= end)
            continue;
        if (kept.start > done &&
            system_call(__NR_madvise, done, kept.start - done, MADV_DONTNEED, 0))
            return false;
        done = kept.end;
    }
    return done != start &&
           (done >= end || !system_call(__NR_madvise, done, end - done, MADV_DONTNEED, 0));
}

static void before_unmapping(const struct recorder_site *site, struct recorder_process *process,
                             const uint64_t *arguments)
{
    struct recorder_thread *thread = find_thread(site);
    if (thread && process->python.interpreters)
        python_before_unmapping(thread, false, 0, ANY_PAGES);
    if (thread)
        control_guard_memory(process, arguments[0], arguments[1]);
}

/* No new code runs before the loader's next call, which is never passed over. */
static bool begins_adding(struct recorder_process *process)
{
    const int *state = LOAD(process->control.loader_state);
    bool begins = !LOAD(process->control.is_adding) && system_can_read(process, (uint64_t)state) &&
                  LOAD(*state) == LOADER_ADDS;
    STORE(process->control.is_adding, begins);
    return begins;
}

static void before_loading(const struct recorder_site *site, struct recorder_process *process)
{
    struct recorder_thread *thread = find_thread(site);
    if (thread && process->python.interpreters)
        python_before_unmapping(thread, true, 0, ANY_PAGES);
    if (!collector_is_alive(process) || begins_adding(process))
        return;
    system_ask_for_rescan(process);
    if ((thread = find_thread(site)) && thread->process->trap.on_event)
        thread->process->trap.on_event(thread, 0);
}

static void ask_if_shutting_down(struct recorder_process *process)
{
    /* The word is in the file that has this hook, or in the program's own, so it is mapped. */
    const uint64_t *word = (const uint64_t *)LOAD(process->python.shutdown);
    bool is_child = control_link()->fork_marker && control_is_unseen_child();
    if (word && LOAD(*word) && !is_child &&
        !__atomic_exchange_n(&process->control.has_shut_down, true, __ATOMIC_SEQ_CST))
        system_ask(process, ASK_SHUTDOWN, 0);
}

static bool serve_call(const struct recorder_site *site, struct recorder_process *process,
                       uint64_t call, const uint64_t *arguments)
{
    switch (call) {
    case __NR_clone:
    case __NR_clone3:
#ifdef __NR_fork
    case __NR_fork:
    case __NR_vfork:
#endif
        before_change(process, ASK_SPAWN);
        break;
    case __NR_execve:
    case __NR_execveat:
        before_change(process, ASK_EXEC);
        break;
    case __NR_exit:
        if (is_first_thread(process))
            ask_unless_attached(process, ASK_THREAD_EXIT, 0);
        break;
    case __NR_exit_group:
        ask_unless_attached(process, ASK_EXIT, arguments[0] & 0xff);
        break;
    case CALL_ABORT:
        ask_unless_attached(process, ASK_ABORT, 0);
        break;
    case CALL_LOADER:
        before_loading(site, process);
        break;
    case CALL_SHUTDOWN:
        ask_if_shutting_down(process);
        break;
    case CALL_CLEANUP:
        if (LOAD(process->control.wants_cleanup) && is_first_thread(process))
            system_ask(process, ASK_CLEANUP, 0);
        break;
    case __NR_prctl:
        before_prctl(process, arguments);
        break;
    case __NR_seccomp:
        if ((int)arguments[0] == SECCOMP_SET_MODE_STRICT ||
            (int)arguments[0] == SECCOMP_SET_MODE_FILTER)
            before_seccomp(process, (int)arguments[0] == SECCOMP_SET_MODE_STRICT, arguments[2]);
        break;
    case __NR_setuid:
    case __NR_setgid:
    case __NR_setreuid:
    case __NR_setregid:
    case __NR_setresuid:
    case __NR_setresgid:
    case __NR_setfsuid:
    case __NR_setfsgid:
        insist(process, ASK_CREDENTIALS, false);
        break;
    case __NR_munmap:
    case __NR_mprotect:
    case __NR_mremap:
        before_unmapping(site, process, arguments);
        break;
    case __NR_madvise:
        return (int)arguments[2] == MADV_DONTNEED && !LOAD(process->is_sandboxed) &&
               arguments[0] % MIN_PAGE_BYTES == 0 &&
               discard_around_probes(&process->control, arguments[0], arguments[1]);
    case __NR_mlockall:
        return control_link()->fork_marker && !LOAD(process->is_sandboxed) &&
               lock_all_but_channels((int)arguments[0]);
    default:
        if (call_takes_slot_register(call, arguments) && control_link()->fork_marker)
            insist(process, ASK_SLOT_TAKEN, 0);
    }
    return false;
}

bool control_enter(const struct recorder_site *site, const uint64_t *arguments)
{
    bool is_by_number = site->control == CALL_BY_NUMBER;
    uint64_t call = is_by_number ? arguments[0] : site->control;
    /* By far the commonest use of syscall(). */
    if (call == __NR_futex)
        return false;
    struct recorder_process *process = find_process(site);
    return process && serve_call(site, process, call, arguments + is_by_number);
}
