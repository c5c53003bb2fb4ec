#include "target/recorder/system.h"

#include <asm/shmbuf.h>
#include <asm/stat.h>
#include <asm/statfs.h>
#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/ipc.h>
#include <linux/magic.h>
#include <linux/stat.h>
#include <linux/time_types.h>

#include "abi/segment.h"

/* An address further than this from the known pages is taken to be on another stack. */
#define MAX_GAP (256 * MIN_PAGE_BYTES)

#define INITIAL_IPC_NAMESPACE 0xefffffff

#define STEP_NS 1000000
#define PAUSES_IN_A_STEP 30000
#define SILENT_STEPS 2000
#define MAX_STEPS 60000
#define BRIEF_STEPS 200
#define POLLING_YIELDS 500

bool system_can_read(const struct recorder_process *process, uint64_t address)
{
    return address && !LOAD(process->is_sandboxed) && kernel_can_read(address);
}

bool system_can_read_stack(struct recorder_thread *thread, uint64_t address)
{
    const struct recorder_process *process = thread->process;
    uint64_t page = address & -MIN_PAGE_BYTES;
    if (address % 8)
        return false;
    while (page < thread->readable_start && thread->readable_start - page <= MAX_GAP &&
           system_can_read(process, thread->readable_start - MIN_PAGE_BYTES))
        thread->readable_start -= MIN_PAGE_BYTES;
    while (page - thread->readable_end < MAX_GAP && system_can_read(process, thread->readable_end))
        thread->readable_end += MIN_PAGE_BYTES;
    if (page >= thread->readable_start && page < thread->readable_end)
        return true;
    if (!system_can_read(process, page))
        return false;
    thread->readable_start = page;
    thread->readable_end = page + MIN_PAGE_BYTES;
    return true;
}

enum word_state system_compare_to_zero(const struct recorder_process *process, uint64_t address)
{
    if (LOAD(process->is_sandboxed))
        return WORD_IS_UNREADABLE;
    /* If the word is as expected, it wakes nobody and moves nobody. */
    long result = system_call6(__NR_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0);
    return result == -EAGAIN ? WORD_IS_SET : result ? WORD_IS_UNREADABLE : WORD_IS_ZERO;
}

uint64_t system_shared_object(const struct recorder_process *process, int fd)
{
    struct statfs file_system = {0};
    struct stat file = {0};
    if (LOAD(process->is_sandboxed) || system_call(__NR_fstat, fd, (uint64_t)&file, 0, 0) != 0 ||
        !S_ISREG(file.st_mode) || system_call(__NR_fstatfs, fd, (uint64_t)&file_system, 0, 0) != 0)
        return 0;
    return file_system.f_type == TMPFS_MAGIC ? shared_object_id(file.st_dev, file.st_ino) : 0;
}

void system_read_segment(const struct recorder_process *process, uint64_t *values)
{
    /* IPC_STAT changes nothing, and needs no permission that shmat does not. */
    struct shmid64_ds segment = {0};
    if (LOAD(process->is_sandboxed) ||
        system_call(__NR_shmctl, values[VALUE_SEGMENT], IPC_STAT, (uint64_t)&segment, 0) != 0)
        return;
    struct stat namespace = {.st_ino = INITIAL_IPC_NAMESPACE};
    system_call(__NR_newfstatat, AT_FDCWD, (uint64_t) "/proc/thread-self/ns/ipc",
                (uint64_t) & namespace, 0);
    values[VALUE_SIZE] = segment.shm_segsz;
    values[VALUE_OBJECT] = segment_object_id(namespace.st_ino, values[VALUE_SEGMENT]);
}

bool system_is_vfork_child(const struct recorder_process *process)
{
    uint32_t pid = LOAD(process->device_user);
    return pid && !LOAD(process->is_sandboxed) && system_call(__NR_getpid, 0, 0, 0, 0) != pid;
}

uint64_t system_device_number(struct recorder_process *process, int fd)
{
    if (!LOAD(process->device_user) && !LOAD(process->is_sandboxed))
        STORE(process->device_user, system_call(__NR_getpid, 0, 0, 0, 0));
    struct stat file = {0};
    if (!LOAD(process->is_sandboxed))
        system_call(__NR_fstat, fd, (uint64_t)&file, 0, 0);
    uint64_t device = file.st_rdev;
    return device_number(device >> 8 & 0xfff, (device & 0xff) | (device >> 12 & 0xfff00));
}

/* How many bytes from `address` to the end of its page can be read: all or none. */
static uint64_t readable_in_page(const struct recorder_thread *thread, uint64_t address)
{
    bool is_stack = address >= thread->readable_start && address < thread->readable_end;
    return is_stack || (is_user_address(address) &&
                        system_can_read(thread->process, address & ~UINT64_C(7)))
               ? MIN_PAGE_BYTES - address % MIN_PAGE_BYTES
               : 0;
}

uint32_t system_copy(const struct recorder_thread *thread, void *to, uint64_t address,
                     uint32_t size)
{
    uint64_t got = 0;
    for (uint64_t more = 1; got < size && more; got += more)
        more = readable_in_page(thread, address + got);
    got = got < size ? got : size;
    __builtin_memcpy(to, (const void *)address, got);
    __builtin_memset((char *)to + got, 0, size - got);
    return got;
}

uint32_t system_copy_text(const struct recorder_thread *thread, char *to, uint64_t address,
                          uint32_t most)
{
    uint32_t got = 0;
    for (uint64_t left = 0; got < most; left--) {
        if (!left && !(left = readable_in_page(thread, address + got)))
            return 0;
        to[got] = ((const volatile char *)address)[got];
        if (!to[got++])
            break;
    }
    return got;
}

static void wait_a_step(const struct recorder_process *process, const uint32_t *word,
                        uint32_t value)
{
    struct __kernel_timespec step = {0, STEP_NS};
    if (!LOAD(process->is_sandboxed))
        system_futex((uint64_t)word, FUTEX_WAIT, value, (uint64_t)&step);
    else
        for (int i = 0; i < PAUSES_IN_A_STEP && LOAD(*word) == value; i++)
            cpu_pause();
}

void system_ring(struct recorder_process *process)
{
    __atomic_fetch_add(&process->doorbell, 1, __ATOMIC_SEQ_CST);
    if (!LOAD(process->is_sandboxed))
        system_futex((uint64_t)&process->doorbell, FUTEX_WAKE, 1, 0);
}

bool system_await(struct recorder_process *process, uint32_t *word, uint32_t value)
{
    system_ring(process);
    /* Counted in steps, so that time spent suspended together with the collector does not count. */
    uint32_t heartbeat = LOAD(process->heartbeat);
    for (int steps = 0, silent = 0; LOAD(*word) == value; steps++, silent++) {
        if (LOAD(process->heartbeat) != heartbeat) {
            heartbeat = LOAD(process->heartbeat);
            silent = 0;
        }
        if (!collector_is_alive(process) || silent >= SILENT_STEPS || steps >= MAX_STEPS)
            return false;
        wait_a_step(process, word, value);
    }
    return true;
}

/* While the supervisor is awake, most answers come sooner than a sleeping thread would wake. */
static bool is_answered_soon(const struct recorder_process *process, const uint32_t *word,
                             uint32_t value)
{
    for (int i = 0; i < POLLING_YIELDS && LOAD(*word) == value &&
                    LOAD(process->control.is_polled) && !LOAD(process->is_sandboxed);
         i++)
        system_call(__NR_sched_yield, 0, 0, 0, 0);
    return LOAD(*word) != value;
}

bool system_ask(struct recorder_process *process, enum request_kind kind, uint32_t argument)
{
    union control_request *requests = process->control.requests;
    union control_request request = {.kind = kind, .argument = argument};
    if (!LOAD(process->is_sandboxed))
        request.tid = system_call(__NR_gettid, 0, 0, 0, 0);
    for (unsigned i = 0; collector_is_alive(process); i = (i + 1) % CONTROL_REQUESTS) {
        union control_request other = {0};
        if (__atomic_compare_exchange_n(&requests[i].word, &other.word, request.word, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            return is_answered_soon(process, &requests[i].futex, request.futex) ||
                   system_await(process, &requests[i].futex, request.futex) ||
                   !__atomic_compare_exchange_n(&requests[i].word, &request.word, 0, false,
                                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
        if (i == CONTROL_REQUESTS - 1 && !system_await(process, &requests[i].futex, other.futex))
            break;
    }
    return false;
}

void system_ask_for_rescan(struct recorder_process *process)
{
    if (!system_ask(process, ASK_RESCAN, 0))
        STORE(process->control.missed_rescan, true);
}

void system_wait_briefly_for_zero(const struct recorder_process *process, const uint32_t *word)
{
    for (uint32_t steps = 0, value; steps < BRIEF_STEPS && (value = LOAD(*word)); steps++)
        wait_a_step(process, word, value);
}
