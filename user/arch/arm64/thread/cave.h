/* Sends a stopped thread to the cave (recorder/entry.S) to make a system call. */
#pragma once

#include <sys/syscall.h>

#include "thread/thread.h"

/* The most bytes of the cave's usual code, and of what a copy adds before that. */
#define MAX_CAVE 192
#define RETURN_FRAME_ALIGNMENT 16

/* A signal frame, as rt_sigreturn reads it. The first three lie in its unused siginfo_t. */
struct return_frame {
    uint64_t deferred_signals;
    uint64_t answer;       /* for a call that writes one */
    uint64_t resumes_wait; /* the thread's next instruction is a call of restart_syscall */
    uint64_t unused[16];
    int64_t stack_flags;
    uint64_t stack_size, signal_mask, reserved[16], fault_address;
    uint64_t x[31], sp, ip, flags, padding;
    uint8_t records[4096];
};

/* One of a series of calls that a thread makes with no stop. They lie on its stack, in order. */
struct chained_call {
    uint64_t number, arguments[SYSCALL_ARGUMENTS];
    uint64_t result_places[2]; /* addresses, as of the arguments of later calls */
    uint64_t next;             /* CHAIN_CODE again, or the cave's end */
};

#define CHAIN_CODE                                 \
    "\xe8\x03\xc1\xa8" /* ldp x8, x0, [sp], #16 */ \
    "\xe1\x0b\xc1\xa8" /* ldp x1, x2, [sp], #16 */ \
    "\xe3\x13\xc1\xa8" /* ldp x3, x4, [sp], #16 */ \
    "\xe5\x1b\xc1\xa8" /* ldp x5, x6, [sp], #16 */ \
    "\x01\x00\x00\xd4" /* svc #0 */                \
    "\xe1\x0b\xc1\xa8" /* ldp x1, x2, [sp], #16 */ \
    "\xc0\x00\x00\xf9" /* str x0, [x6] */          \
    "\x20\x00\x00\xf9" /* str x0, [x1] */          \
    "\x40\x00\x5f\xd6" /* ret x2 */
#define CHAIN_CODE_SIZE (sizeof CHAIN_CODE - 1)

/* Returns how many of its bytes are used; 0 if the thread's state cannot be saved at this moment.
 */
size_t return_frame_fill(struct return_frame *frame, pid_t tid, const struct thread_registers *r);
/* Whether a frame of this size has registers that any system call clears, as it does SVE's. */
bool return_frame_has_vectors(size_t size);

/* The branch type, by which BTI would judge the cave's code, and single-stepping. */
#define TRANSIENT_FLAGS UINT64_C(0x200c00)

/* Leaves ip and sp to the caller. */
static inline void registers_load_call(struct thread_registers *r, long number,
                                       const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    r->call = -1;
    r->flags &= ~TRANSIENT_FLAGS;
    r->x[CALL_NUMBER_REGISTER] = number;
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        r->x[i] = arguments[i];
}

/* Makes those of a thread before a system call into those at its entry. */
static inline void registers_enter_call(struct thread_registers *r)
{
    r->call = r->x[CALL_NUMBER_REGISTER];
    r->ip += SYSCALL_SIZE;
}
