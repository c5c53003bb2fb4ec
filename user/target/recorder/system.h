/*
 * The little that the recorder asks of the machine. It has no libc, and leaves errno alone. Under a
 * seccomp filter it makes no system call, as that might kill the process. It then spins to wait,
 * and cannot tell that a descriptor is a shared-memory file, or the size of a System V segment.
 */
#pragma once

#include <linux/errno.h>

#include "abi/recorder_memory.h"
#include "machine/cpu.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

static inline bool collector_is_alive(const struct recorder_process *process)
{
    return LOAD(process->owner) & OWNER_ID_MASK;
}

long system_futex(uint64_t word, uint64_t operation, uint64_t value, uint64_t timeout);

static inline long system_call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    return system_call6(number, a, b, c, d, 0, 0);
}

/* Whether 8 bytes can be read. The kernel reads the set before it rejects the operation. */
static inline bool kernel_can_read(uint64_t address)
{
    return system_call(__NR_rt_sigprocmask, -1, address, 0, 8) == -EINVAL;
}

/* The same, but false where asking the kernel is not safe. */
bool system_can_read(const struct recorder_process *process, uint64_t address);
/* The same for a stack, remembering the answer. */
bool system_can_read_stack(struct recorder_thread *thread, uint64_t address);
enum word_state {
    WORD_IS_UNREADABLE,
    WORD_IS_ZERO,
    WORD_IS_SET,
};

/* Has the kernel look at 4 bytes, which is safe even while they are being unmapped. */
enum word_state system_compare_to_zero(const struct recorder_process *process, uint64_t address);
uint64_t system_shared_object(const struct recorder_process *process, int fd);
/* See host_read_segment() in capture.h. */
void system_read_segment(const struct recorder_process *process, uint64_t *values);
uint64_t system_device_number(struct recorder_process *process, int fd);
/* False, and at no cost, until the process has asked for a device number. */
bool system_is_vfork_child(const struct recorder_process *process);
/* See host_copy() in capture.h. */
uint32_t system_copy(const struct recorder_thread *thread, void *to, uint64_t address,
                     uint32_t size);
uint32_t system_copy_text(const struct recorder_thread *thread, char *to, uint64_t address,
                          uint32_t most);

void system_ring(struct recorder_process *process);
/* Wakes the collector and waits until `*word` is not `value`. False if it is dead or silent. */
bool system_await(struct recorder_process *process, uint32_t *word, uint32_t value);
/* Waits for the supervisor's answer. False if it is dead or silent. */
bool system_ask(struct recorder_process *process, enum request_kind kind, uint32_t argument);
void system_ask_for_rescan(struct recorder_process *process);
void system_wait_briefly_for_zero(const struct recorder_process *process, const uint32_t *word);

static inline bool system_read_stack(void *context, uint64_t address, uint64_t *value)
{
    struct recorder_thread *thread = context;
    if (UNLIKELY(address % 8 || address < thread->readable_start ||
                 address >= thread->readable_end) &&
        !system_can_read_stack(thread, address))
        return false;
    *value = *(const uint64_t *)address;
    return true;
}
