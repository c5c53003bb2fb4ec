/*
 * The trapper catches a process's loads and stores from inside it, and has no libc.
 *
 * The pages of chosen blocks get a protection key. A thread that has the key closed faults on them;
 * it is then let through with the key open, for one step. The kernel obeys the key too, and kills a
 * thread that blocks a fault's signal. So syscall user dispatch brings each of the program's system
 * calls here, to be made with the key open, or to be imitated where it concerns those signals.
 *
 * *Lifting* ends all that for good. It happens as soon as the collector is dead or needs no more,
 * or the program does something that cannot be made safe.
 */
#pragma once

#include <linux/signal.h>

#include "target/recorder/system.h"

#pragma GCC visibility push(hidden)

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define OUR_SIGNALS (SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGSYS))

#define SIGNAL_CANCEL 32 /* glibc's, for pthread_cancel() */
#define LAST_SIGNAL 64

/* The kernel's ucontext. */
struct context {
    uint64_t kinds, link, stack_start, stack_flags, stack_size;
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip;
    uint64_t flags, segments, error, trap, old_mask, fault_address;
    uint8_t *extended; /* as xsave writes it */
    uint64_t reserved[8];
    uint64_t mask;
};

/* entry.S */
extern const char trapper_start[], trapper_variables[];
extern const char signal_entry[], signal_return[], call_stub[], call_stub_call[], clone_stubs[];

/* life.c */
struct trapper {
    uint64_t recorder_id;
    uint32_t key;
    uint32_t rests_closed;   /* or else a thread has the key closed only while it runs a kernel */
    uint32_t is_for_watches; /* then a closed key still lets a thread read */
    uint32_t is_lifted;
};

extern struct trapper trapper;

/* Starts the trapper the first time. False once it is lifted. */
bool life_begin(struct recorder_thread *thread);
/* The calling thread's slot; or NULL, and then all is lifted. Not under the lock. */
struct recorder_thread *life_check(void);
void life_lift(enum trap_notice reason);
/* In a new thread or process, which inherits all but the dispatch of its system calls. */
void life_enter_child(bool is_forked);
/* Blocks all signals meanwhile. Returns what life_unlock() takes. */
uint64_t life_lock(void);
void life_unlock(uint64_t mask);
void life_send(enum trap_event kind, uint64_t a, uint64_t b, uint64_t c, uint64_t d);
bool life_can_read(uint64_t address, uint64_t size);
bool life_can_write(uint64_t address, uint64_t size);

/* registers.c */
bool registers_have_keys(void);
void key_set(bool is_closed);
/* For the thread once its handler has returned. Gives the key's bits in PKRU, as they were. */
uint32_t key_set_in(struct context *context, bool is_closed);
void registers_read(const struct context *context, struct trapped_state *state, bool with_vectors);
uint64_t registers_frame_size(const struct context *context);

/* signals.c. The calls take the program's arguments from `context`, and give its result. */
void signals_take(void);
void signals_give_back(void);
long signals_change_action(const struct context *context);
long signals_change_mask(struct context *context);
/* Those of OUR_SIGNALS that the calling thread believes to be blocked. */
uint64_t signals_blocked(void);
void signals_set_blocked(uint64_t mask);

/* calls.c */
void calls_dispatch(struct context *context, bool is_native);
/* Puts a thread that a signal found in call_stub's system call where the program made it. */
void calls_leave_stub(struct context *context);

/* steps.c */
void steps_begin(struct context *context);
bool steps_are_open(void);
/* False if the trap is not of our making. */
bool steps_end(struct context *context);

/* blocks.c */
trap_event_hook blocks_on_event;
trap_kernel_hook blocks_on_kernel;
/* The first byte of a block that an access from `address` on may touch; or 0. */
uint64_t blocks_find_near(uint64_t address);
/* Frees these pages of the key, before the program changes their mapping. */
void blocks_vacate(uint64_t address, uint64_t size, bool is_unmapped);
/* The same for memory that must never have it, as the kernel writes there at any time. */
void blocks_reserve(uint64_t address, uint64_t size);
void blocks_reserve_thread(uint64_t fs_base);
/* For a coroutine's stack: before Linux 6.12, a signal that comes on a closed one is fatal. */
void blocks_reserve_stack(uint64_t address, uint64_t size);
/* Under the lock. */
void blocks_forget_all(void);

#pragma GCC visibility pop
