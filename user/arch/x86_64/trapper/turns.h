/*
 * Keeps the other threads out of the program's code while one has pages open with mprotect().
 *
 * Threads run freely until one takes the *turn*. It sends the others a SIGSEGV, and they wait in
 * their handlers. From then on they run one at a time, in order and for a time slice each, until a
 * whole round has passed in which none has opened a page. A thread in a blocking system call is
 * *away*, and holds nobody up. All of this is called with signals blocked.
 */
#pragma once

#include "trapper/trapper.h"

#pragma GCC visibility push(hidden)

/* In the only thread of the process, at the start or after a fork. */
void turns_start(void);
/* Before a thread is made, 1; if that fails, -1. */
void turns_expect_threads(int change);
/* False if there are too many threads. */
bool turns_add_thread(void);
void turns_remove_thread(void);
bool turns_are_for_one_thread(void);
/* False in a child that only borrows the memory, as after vfork(). */
bool turns_include_caller(void);
/* At lifting. Nobody waits from then on. */
void turns_end(void);

/* Returns once no other thread runs. It may lift, so the first call is not made under the lock. */
void turns_take(void);
/* Waits for the next turn, if another thread has asked for this one. */
void turns_offer(void);
void turns_go_away(void);
void turns_come_back(void);
/*
 * Around a system call that uses the program's memory in place. It is not interrupted, and no page
 * is closed meanwhile. If it keeps another thread waiting for long, all is lifted.
 */
void turns_begin_call(void);
void turns_end_call(void);
/* Whether another thread has sent this signal to ask for the turn. */
bool turns_claim_signal(const struct details *details);

#pragma GCC visibility pop
