/*
 * Before an interrupted thread stops, arm64's kernel forgets its system call. For one that is to
 * restart it has put the ip back, and keeps to itself what a signal handler would change about
 * that. One that fails has EINTR in place of its first argument.
 */
#pragma once

#include "thread/thread.h"

/* Whether its next instruction is a system call: one that restarts or, rarely, a new one. */
bool thread_is_before_call(const struct thread_registers *registers);
