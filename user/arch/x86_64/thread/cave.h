/* Sends a stopped thread to the cave (recorder/entry.S) to make a system call. */
#pragma once

#include <sys/syscall.h>

#include "thread/thread.h"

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
    uint64_t number, arguments[REGISTER_ARGUMENTS];
    uint64_t result_places[2]; /* addresses, as of the arguments of later calls */
    uint64_t next;             /* CHAIN_CODE again, or the cave's end */
};

/* Pops the registers; syscall; twice pop %rcx and mov %rax, (%rcx); ret. The flags are kept. */
#define CHAIN_CODE \
    "\x58\x5f\x5e\x5a\x41\x5a\x41\x58\x41\x59\x0f\x05\x59\x48\x89\x01\x59\x48\x89\x01\xc3"
#define CHAIN_CODE_SIZE (sizeof CHAIN_CODE - 1)

/* The kernel restarts an interrupted call only on the way from its own stop, so the frame must. */
static inline struct return_frame return_frame_for(const struct thread_registers *r)
{
    struct return_frame frame = {0,     r->result, r->rdi, r->rsi, r->rdx,   r->r10, r->r8,
                                 r->r9, r->rcx,    r->r11, r->ip,  r->flags, r->cs,  0};
    long code = -(long)r->result;
    if ((long)r->call >= 0 &&
        ((code >= ERESTARTSYS && code <= ERESTARTNOHAND) || code == ERESTART_RESTARTBLOCK)) {
        frame.rax = code == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r->call;
        frame.rip -= SYSCALL_SIZE;
    }
    return frame;
}

/* Leaves ip and sp to the caller. */
static inline void registers_load_call(struct thread_registers *r, long number,
                                       const uint64_t arguments[REGISTER_ARGUMENTS])
{
    r->call = -1;
    r->flags &= ~TRAP_FLAG;
    r->result = number;
    uint64_t *const places[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    for (int i = 0; i < REGISTER_ARGUMENTS; i++)
        *places[i] = arguments[i];
}
