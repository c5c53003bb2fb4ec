/* The registers of a thread in a ptrace stop. */
#pragma once

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#include "abi/event.h"
#include "machine/frame.h"

/*
 * The kernel's struct user_regs_struct. Portable code may use ip, sp, thread_pointer, slot (the
 * address of this_thread()), call (the system call that the thread is in, or -1) and its result.
 */
struct thread_registers {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, result, rcx, rdx, rsi, rdi, call;
    uint64_t ip, cs, flags, sp, ss, thread_pointer, slot, ds, es, fs, gs;
};

/* Each returns what ptrace() does. */
#define THREAD_GET(tid, name) \
    ptrace(PTRACE_PEEKUSER, tid, offsetof(struct thread_registers, name), NULL)
#define THREAD_SET(tid, name, value) \
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct thread_registers, name), (uint64_t)(value))
#define THREAD_GET_ALL(tid, registers) ptrace(PTRACE_GETREGS, tid, NULL, registers)
#define THREAD_SET_ALL(tid, registers) ptrace(PTRACE_SETREGS, tid, NULL, registers)

/* Of the system call, counting from 0. */
static inline uint64_t registers_argument(const struct thread_registers *r, unsigned index)
{
    return (const uint64_t[]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}[index];
}

static inline struct frame_registers registers_frame(const struct thread_registers *r)
{
    return (struct frame_registers){r->ip | FRAME_IS_EXACT, r->sp, r->rbp};
}

/*
 * Whether the first of `count` words of a stack looks like the ip in a signal frame. The flags
 * follow it, with bit 1 and the interrupt flag set and none above the 22nd; then comes the user cs.
 */
static inline bool is_ip_of_signal_frame(const uint64_t *words, size_t count)
{
    return count > 2 && (uint16_t)words[2] == 0x33 &&
           (words[1] & (~UINT64_C(0x3fffff) | 0x202)) == 0x202;
}
