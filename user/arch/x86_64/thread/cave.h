/* Sends a stopped thread to the cave (recorder/entry.S) to make a system call. */
#pragma once

#include <sys/syscall.h>

#include "thread/thread.h"

/* The most bytes of the cave's usual code, and of what a copy adds before that. */
#define MAX_CAVE 128
#define RETURN_FRAME_ALIGNMENT 1

/* What the cave pops to restore the thread. It lies below the red zone. */
struct return_frame {
    uint64_t deferred_signals;
    uint64_t rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11, rip;
    /* With these it passes for a signal frame, so an attach after a kill finds `rip` too. */
    uint64_t flags, cs;
    uint64_t answer; /* for a call that writes one */
};

/* One of a series of calls that a thread makes with no stop. They lie on its stack, in order. */
struct chained_call {
    uint64_t number, arguments[SYSCALL_ARGUMENTS];
    uint64_t result_places[2]; /* addresses, as of the arguments of later calls */
    uint64_t next;             /* CHAIN_CODE again, or the cave's end */
};

/* Pops the registers; syscall; twice pop %rcx and mov %rax, (%rcx); ret. The flags are kept. */
#define CHAIN_CODE \
    "\x58\x5f\x5e\x5a\x41\x5a\x41\x58\x41\x59\x0f\x05\x59\x48\x89\x01\x59\x48\x89\x01\xc3"
#define CHAIN_CODE_SIZE (sizeof CHAIN_CODE - 1)

/* Returns how many of its bytes are used; 0 if the thread's state cannot be saved at this moment.
 */
size_t return_frame_fill(struct return_frame *frame, pid_t tid, const struct thread_registers *r);
/* Whether a frame of this size has registers that any system call clears. */
bool return_frame_has_vectors(size_t size);

/* Leaves ip and sp to the caller. */
static inline void registers_load_call(struct thread_registers *r, long number,
                                       const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    r->call = -1;
    r->flags &= ~TRAP_FLAG;
    r->result = number;
    uint64_t *const places[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        *places[i] = arguments[i];
}

/* Makes those of a thread before a system call into those at its entry. */
static inline void registers_enter_call(struct thread_registers *r)
{
    r->call = r->result;
    r->ip += SYSCALL_SIZE;
}
