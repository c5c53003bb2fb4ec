/* What the supervisor asks of a thread in a ptrace stop, on x86-64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* For a thread stopped in fork, vfork or clone: the call's CLONE_ flags. */
uint64_t thread_clone_flags(pid_t tid);
/* For a thread stopped at its exit: whether it leaves the rest of its process running. */
bool thread_exits_alone(pid_t tid);
/* Makes a call such as epoll_wait, which any stop fails with EINTR, start again unnoticed. */
void thread_undo_interruption(pid_t tid);
/* Returns whether the signal was blocked. */
bool thread_block_signal(pid_t tid, int signal, bool block);
