/* Gives a new program its first memory by a chain of system calls, with only two stops. */
#include <string.h>
#include <sys/prctl.h>

#include "process/hold.h"
#include "process/injection_state.h"
#include "process/recorder_blob.h"

/* A new program has no handlers and so ignores it, but a traced thread stops for it. */
#define PAUSE_SIGNAL SIGWINCH

bool injection_is_at_start(struct injection *injection)
{
    /* A filter would be back in force for the rest of the chain if memtrace died. */
    return injection->is_at_exec && !injection->has_begun &&
           !status_shows_sandbox(injection_status(injection)) &&
           !(thread_signal_mask(injection->tid) >> (PAUSE_SIGNAL - 1) & 1);
}

/* The calls of injection_map_first(). The first pause lets memtrace open the memfd. */
enum first_call {
    CREATE_MEMFD,
    MAP_MEMFD,
    OMIT_FROM_DUMPS,
    MAP_CODE,
    WIPE_ON_FORK,
    ASK_TICKS,
    ASK_PID,
    FIRST_PAUSE,
    CLOSE_MEMFD,
    LAST_PAUSE,
    FIRST_CALLS
};

#define CHAIN_BYTES (FIRST_CALLS * sizeof(struct chained_call))
/* The address of a call's member in the process. */
#define CHAINED(injection, call, member)                                               \
    ((injection)->frame_address - CHAIN_BYTES + (call) * sizeof(struct chained_call) + \
     offsetof(struct chained_call, member))

/* A result that no later call needs takes the place of the call's number. */
static bool start_chain(struct injection *injection, const struct first_memory *memory,
                        GError **error)
{
    const struct recorder_directory *directory = blob_get().directory;
    struct chained_call calls[FIRST_CALLS] = {
        [CREATE_MEMFD] = {SYS_memfd_create,
                          {injection_cave_address(injection, directory->cave_name), MEMFD_FLAGS},
                          {CHAINED(injection, MAP_MEMFD, arguments[4]),
                           CHAINED(injection, CLOSE_MEMFD, arguments[0])}},
        [MAP_MEMFD] = {SYS_mmap,
                       {0, memory->shared_size, PROT_READ | PROT_WRITE, MAP_SHARED},
                       {CHAINED(injection, OMIT_FROM_DUMPS, arguments[0])}},
        [OMIT_FROM_DUMPS] = {SYS_madvise, {0, memory->shared_size, MADV_DONTDUMP}},
        [MAP_CODE] = {SYS_mmap,
                      {0, memory->code_size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                       -1},
                      {CHAINED(injection, WIPE_ON_FORK, arguments[0])}},
        [WIPE_ON_FORK] = {SYS_madvise, {0, PAGE_BYTES, MADV_WIPEONFORK}},
        [ASK_TICKS] = {SYS_prctl, {PR_GET_TSC, CHAINED(injection, ASK_TICKS, arguments[2])}},
        [ASK_PID] = {SYS_getpid,
                     {0},
                     {CHAINED(injection, FIRST_PAUSE, arguments[0]),
                      CHAINED(injection, LAST_PAUSE, arguments[0])}},
        [FIRST_PAUSE] = {SYS_kill, {0, PAUSE_SIGNAL}},
        [CLOSE_MEMFD] = {SYS_close},
        [LAST_PAUSE] = {SYS_kill, {0, PAUSE_SIGNAL}},
    };
    for (int i = 0; i < FIRST_CALLS; i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(calls[i].result_places); j++)
            calls[i].result_places[j] = calls[i].result_places[j] ?: CHAINED(injection, i, number);
        calls[i].next = injection_cave_address(
            injection, i < LAST_PAUSE ? directory->cave_end : directory->cave_call + SYSCALL_SIZE);
    }
    struct thread_registers registers = injection->saved;
    registers.ip = injection_cave_address(injection, directory->cave_end);
    registers.sp = CHAINED(injection, 0, number);
    if (!tracee_write(injection->tracee, registers.sp, calls, sizeof calls))
        return failure_errno(error, "cannot write to its memory");
    return THREAD_SET_ALL(injection->tid, &registers) == 0 || injection_lose(injection, error);
}

/* Runs until the thread stops for the signal that this call of the chain sends. */
static bool run_to_pause(struct injection *injection, enum first_call pause, GError **error)
{
    for (int signal = 0, status;;) {
        if (signal)
            injection_defer_signal(injection, signal);
        if (ptrace(PTRACE_CONT, injection->tid, NULL, signal) != 0 ||
            !hold_await(injection->tid, &status) || status >> 8 == PTRACE_EVENT_EXIT)
            return injection_lose(injection, error);
        uint64_t sp = THREAD_GET(injection->tid, sp), ip = THREAD_GET(injection->tid, ip);
        injection->is_paused = status == PAUSE_SIGNAL;
        /* A security policy has refused the signal, and the thread has restored itself. */
        if (ip - injection->cave >= injection_cave_size(injection)) {
            injection->is_lost = true;
            return failure(error, "it may not send itself a signal");
        }
        if (injection->is_paused && sp >= CHAINED(injection, pause, result_places))
            return true;
        signal = status >> 8 || injection->is_paused ? 0 : status;
        if (signal_is_own_fault(injection->tid, signal))
            return failure(error, "a system call made in it raised %s", g_strsignal(signal));
    }
}

static bool check_chain(const struct chained_call *calls, GError **error)
{
    return call_has_succeeded(calls[CLOSE_MEMFD].arguments[0], "memfd_create", error) &&
           call_has_succeeded(calls[OMIT_FROM_DUMPS].arguments[0], "mmap", error) &&
           call_has_succeeded(calls[OMIT_FROM_DUMPS].number, "madvise", error) &&
           call_has_succeeded(calls[WIPE_ON_FORK].arguments[0], "mmap", error) &&
           call_has_succeeded(calls[WIPE_ON_FORK].number, "madvise", error);
}

bool injection_map_first(struct injection *injection, struct first_memory *memory, int *fd,
                         GError **error)
{
    if (!injection_begin(injection, true, error) || !start_chain(injection, memory, error) ||
        !run_to_pause(injection, FIRST_PAUSE, error))
        return false;
    struct chained_call calls[FIRST_CALLS];
    if (!tracee_read(injection->tracee, CHAINED(injection, 0, number), calls, sizeof calls))
        return injection_lose(injection, error);
    memory->shared = calls[OMIT_FROM_DUMPS].arguments[0];
    memory->code = calls[WIPE_ON_FORK].arguments[0];
    memory->forbids_ticks = calls[ASK_TICKS].arguments[2] == PR_TSC_SIGSEGV;

    bool mapped = check_chain(calls, error);
    OWNED_FD own_fd = mapped ? memfd_take(injection->tid, (int)calls[CLOSE_MEMFD].arguments[0],
                                          memory->shared_size)
                             : -1;
    bool sized = mapped && (own_fd >= 0 || failure_errno(error, "cannot share memory with it"));
    if (!run_to_pause(injection, LAST_PAUSE, sized ? error : NULL))
        return false;
    injection->chain_size = CHAIN_BYTES;
    if (!sized && call_has_succeeded(memory->shared, "mmap", NULL))
        injection_unmap(injection, memory->shared, memory->shared_size);
    if (!sized && call_has_succeeded(memory->code, "mmap", NULL))
        injection_unmap(injection, memory->code, memory->code_size);
    *fd = g_steal_fd(&own_fd);
    return sized;
}
