/* What injection.c shares with injection_chain.c. */
#pragma once

#include <sys/mman.h>

#include "process/injection.h"
#include "thread/cave.h"

#define MEMFD_FLAGS (MFD_CLOEXEC | MFD_ALLOW_SEALING)

struct injection {
    const struct tracee *tracee;
    pid_t tid;
    bool is_at_exec, has_begun, is_lost, seccomp_suspended;
    bool is_paused; /* by a signal of its own, which is not to be passed on */
    struct thread_registers saved;
    bool must_reenter; /* the system call that it was in */
    uint64_t frame_address, deferred_signals;
    size_t frame_size;
    size_t chain_size; /* below the frame, once a chain of calls has run */
    uint8_t under_frame[sizeof(struct return_frame)];
    uint64_t cave;
    uint32_t lead; /* how much of its code comes before cave_share */
    uint8_t under_cave[2 * MAX_CAVE];
    pid_t child;  /* the latest that it has made */
    char *status; /* from /proc; NULL until it is needed */
};

bool status_shows_sandbox(const char *theirs);
const char *injection_status(struct injection *injection);
size_t injection_cave_size(const struct injection *injection);
uint64_t injection_cave_address(const struct injection *injection, uint32_t offset);
bool injection_lose(struct injection *injection, GError **error);
bool injection_begin(struct injection *injection, bool for_chain, GError **error);
void injection_defer_signal(struct injection *injection, int signal);
bool signal_is_own_fault(pid_t tid, int signal);
bool call_has_succeeded(uint64_t result, const char *name, GError **error);
int memfd_take(pid_t tid, int remote_fd, uint64_t size);
