/*
 * Borrows a stopped thread to make system calls in its process.
 *
 * At every step the thread can put itself back as it was, so memtrace may die at any of them.
 * The calls are made from the *cave*: code (recorder/entry.S) put into unused bytes of the process,
 * which ends by restoring the registers. The thread is left in a stop for the supervisor.
 */
#pragma once

#include <sys/syscall.h>

#include "process/tracee.h"
#include "thread/thread.h"

struct injection;

/* Takes the most suitable of `threads` (pid_t), which are stopped. It is not touched until a call.
 */
struct injection *injection_new(const struct tracee *tracee, const GArray *threads);
/* One that can also copy the process, which takes a larger cave. Not for one with a trapper. */
struct injection *injection_new_for_copy(const struct tracee *tracee, const GArray *threads);
void injection_free(struct injection *injection);
DEFINE_OWNED(injection, injection_free)

/* What a new program gets in one go. */
struct first_memory {
    uint64_t shared_size, code_size;
    uint64_t shared; /* as from injection_share(), and left out of core files */
    uint64_t code;   /* as from injection_map_code(). A fork wipes its first page. */
    bool forbids_ticks;
};

/* Whether the thread has only just executed its program, and can be given its first_memory. */
bool injection_is_at_start(struct injection *injection);
/* Fills in what follows the sizes. It stops the thread twice, and not twice for each call. */
bool injection_map_first(struct injection *injection, struct first_memory *memory, int *fd,
                         GError **error);

#define INJECT(injection, result, error, name, ...)                                                \
    injection_call(injection, SYS_##name, #name, (const uint64_t[SYSCALL_ARGUMENTS]){__VA_ARGS__}, \
                   result, error)

bool injection_call(struct injection *injection, long number, const char *name,
                    const uint64_t arguments[SYSCALL_ARGUMENTS], uint64_t *result, GError **error);
/* Anonymous memory for code, at `hint` if that is free. */
bool injection_map_code(struct injection *injection, uint64_t hint, uint64_t size,
                        uint64_t *address, GError **error);
/* A new memfd that cannot shrink, mapped there at `*address` and open here as `*fd`. */
bool injection_share(struct injection *injection, uint64_t size, uint64_t *address, int *fd,
                     GError **error);
/* Whether the thread may not use cpu_ticks(). */
bool injection_finds_ticks_forbidden(struct injection *injection);
/* Whether the process adopts orphans among its descendants. */
bool injection_finds_subreaper(struct injection *injection);
/*
 * Makes a helper that shares the process's memory, and returns it, traced and yet to be waited for;
 * or 0. Once it runs, it forks and exits. injection_end_copy() then has the process reap it.
 */
pid_t injection_begin_copy(struct injection *injection, GError **error);
void injection_end_copy(struct injection *injection);
void injection_unmap(struct injection *injection, uint64_t address, uint64_t size);
/* For a thread stopped after an exec: lets it go, to make the same exec again untraced. */
bool injection_repeat_exec(struct injection *injection, GError **error);

/* Whether a thread is under a seccomp filter that memtrace itself is not. */
bool thread_is_sandboxed(pid_t tid);
