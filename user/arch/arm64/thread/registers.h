/* The registers of a thread in a ptrace stop. */
#pragma once

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include "abi/event.h"
#include "machine/frame.h"

/*
 * It begins as the kernel's struct user_pt_regs. Portable code may use ip, sp, thread_pointer
 * (which cannot be set), call (the system call that the thread is in, or -1) and its result. No
 * register points at the thread's slot, so `slot` is 0 and setting it does nothing.
 *
 * At a system call's entry and exit, the kernel hides x7, and puts it back afterwards.
 */
struct thread_registers {
    union {
        uint64_t x[31];
        uint64_t result;
    };
    uint64_t sp, ip, flags;
    uint64_t thread_pointer, call, slot;
    int64_t tid;
};

#define CALL_NUMBER_REGISTER 8

long thread_get_all(pid_t tid, struct thread_registers *registers);
long thread_set_all(pid_t tid, const struct thread_registers *registers);
long thread_get_word(pid_t tid, size_t offset);
long thread_set_word(pid_t tid, size_t offset, uint64_t value);

/* Each returns what ptrace() does. */
#define THREAD_GET(tid, name) thread_get_word(tid, offsetof(struct thread_registers, name))
#define THREAD_SET(tid, name, value) \
    thread_set_word(tid, offsetof(struct thread_registers, name), (uint64_t)(value))
#define THREAD_GET_ALL(tid, registers) thread_get_all(tid, registers)
#define THREAD_SET_ALL(tid, registers) thread_set_all(tid, registers)

/* Of the system call, counting from 0. Its result takes the first one's place. */
static inline uint64_t registers_argument(const struct thread_registers *r, unsigned index)
{
    return r->x[index];
}

static inline struct frame_registers registers_frame(const struct thread_registers *r)
{
    return (struct frame_registers){r->ip | FRAME_IS_EXACT, r->sp, r->x[DWARF_BP], r->x[DWARF_RA]};
}

/* The tag and size of a signal frame's first record, which has the vector registers. */
#define VECTOR_RECORD_HEADER UINT64_C(0x21046508001)

/* Whether the first of `count` words of a stack looks like the ip in a signal frame. */
static inline bool is_ip_of_signal_frame(const uint64_t *words, size_t count)
{
    return count > 3 && words[3] == VECTOR_RECORD_HEADER;
}
