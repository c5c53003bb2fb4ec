/*
 * The trapper catches a process's loads and stores from inside it, and has no libc.
 *
 * The pages of chosen blocks are *closed*. A thread faults on them, and is then let through for one
 * step. The kernel cannot use closed pages either, and kills a thread that blocks a fault's signal.
 * So syscall user dispatch brings each of the program's system calls here, to be made with its
 * memory open, or to be imitated where it concerns those signals.
 *
 * Pages are closed by a protection key if one can be had, which each thread opens for itself.
 * Otherwise they are closed by mprotect(), and then open for all threads at once (turns.h). The
 * functions of either method do nothing under the other.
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
#define MAX_TIDS (1 << 22)

/* The kernel's ucontext. */
struct context {
    uint64_t kinds, link, stack_start, stack_flags, stack_size;
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip;
    uint64_t flags, segments, error, trap, old_mask, fault_address;
    uint8_t *extended; /* as xsave writes it */
    uint64_t reserved[8];
    uint64_t mask;
};

/* The kernel's siginfo. */
struct details {
    int signal, error, code;
    uint64_t address; /* or the sender */
    uint32_t call, architecture, key, rest[23];
};

static inline uint32_t own_tid(void)
{
    return system_call(__NR_gettid, 0, 0, 0, 0) & (MAX_TIDS - 1);
}

/* Returns the mask as it was. */
static inline uint64_t set_mask(uint64_t mask)
{
    system_call(__NR_rt_sigprocmask, SIG_SETMASK, (uint64_t)&mask, (uint64_t)&mask, sizeof mask);
    return mask;
}

struct spin_lock {
    uint32_t is_held;
};

/* With signals blocked. */
static inline void spin_lock(struct spin_lock *lock)
{
    while (__atomic_exchange_n(&lock->is_held, true, __ATOMIC_ACQUIRE))
        system_call(__NR_sched_yield, 0, 0, 0, 0);
}

static inline void spin_unlock(struct spin_lock *lock)
{
    STORE(lock->is_held, false);
}

/* entry.S */
extern const char trapper_start[], trapper_variables[];
extern const char signal_entry[], signal_return[], call_stub[], call_stub_call[], clone_stubs[];

/* life.c */
struct trapper {
    uint64_t recorder_id;
    uint32_t key;            /* 0 where mprotect() is used */
    uint32_t rests_closed;   /* or else pages are closed only while a kernel runs */
    uint32_t is_for_watches; /* then closed pages can still be read */
    uint32_t has_started, is_lifted;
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
/* The same outside a handler, for one who will open or close pages. */
uint64_t life_lock_in_turn(void);
void life_unlock_in_turn(uint64_t mask);
void life_send(enum trap_event kind, uint64_t a, uint64_t b, uint64_t c, uint64_t d);
bool life_can_read(uint64_t address, uint64_t size);
/* These bring the pages into memory. */
bool life_can_read_all(uint64_t address, uint64_t size);
bool life_can_write(uint64_t address, uint64_t size);

/* registers.c */
extern uint32_t registers_have_keys;
void registers_examine(void);
void key_set(bool is_closed);
/* For the thread once its handler has returned. Gives the key's bits in PKRU, as they were. */
uint32_t key_set_in(struct context *context, bool is_closed);
void registers_read(const struct context *context, struct trapped_state *state, bool with_vectors);
uint64_t registers_frame_size(const struct context *context);
void registers_copy(struct context *to, const struct context *from);

/* pages.c. All with signals blocked. */
extern struct trapped_pages trapped_pages;
/* These take whole pages. */
bool pages_trap(uint64_t start, uint64_t size);
void pages_release(uint64_t start, uint64_t size);
void pages_release_all(void);
/* True once a change has failed, after which all are released. */
bool pages_have_failed(void);
/* The rest serve mprotect(). */
bool pages_are_closed(uint64_t address, uint64_t size);
/* Takes the turn and opens them until pages_close(), if any is closed. Says whether any was. */
bool pages_open(uint64_t address, uint64_t size);
void pages_open_all(void);
bool pages_are_open(void);
/* Before the program's code runs again, or the turn is given up. */
void pages_close(void);
/* In the turn, if one begins. */
void pages_count_kernel(bool is_entry);
void pages_enter_fork(void);

/* signals.c. The calls take the program's arguments from `context`, and give its result. */
void signals_take(void);
void signals_give_back(void);
long signals_change_action(const struct context *context);
long signals_change_mask(struct context *context);
/* Those of OUR_SIGNALS that the calling thread believes to be blocked. */
uint64_t signals_blocked(void);
void signals_set_blocked(uint64_t mask);
uint64_t signals_with_handlers(void);
void signals_raise_again(const struct details *details, bool to_any_thread);

/* calls.c */
void calls_dispatch(struct context *context, bool is_native);
void calls_make_again_untrapped(struct context *context, enum trap_notice reason);
/* Puts a thread that a signal found in call_stub's system call where the program made it. */
void calls_leave_stub(struct context *context);

/* clones.c */
void clones_dispatch(struct context *context);
/* Whether the thread is about to make the call, in one of clone_stubs. */
bool clones_include(const struct context *context);

/* steps.c */
bool steps_own_fault(const struct details *details, const struct context *context);
void steps_begin(struct context *context);
bool steps_are_open(void);
/* Whether the thread is to run one instruction that has been reported. */
bool steps_include(const struct context *context);
/* False if the trap is not of our making. */
bool steps_end(struct context *context);

/* blocks.c */
trap_event_hook blocks_on_event;
trap_kernel_hook blocks_on_kernel;
/* The first byte of a block that an access from `address` on may touch; or 0. */
uint64_t blocks_find_near(uint64_t address);
/* Releases these pages, before the program changes their mapping. */
void blocks_vacate(uint64_t address, uint64_t size, bool is_unmapped);
/* The same for memory that must never be closed, as the kernel writes there at any time. */
void blocks_reserve(uint64_t address, uint64_t size);
void blocks_reserve_thread(uint64_t fs_base);
/* For what is named again at each use, such as a coroutine's stack at each switch to it. */
void blocks_reserve_recent(uint64_t address, uint64_t size);
/* Under the lock. */
void blocks_forget_all(void);

#pragma GCC visibility pop
