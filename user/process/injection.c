#include "process/injection.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statfs.h>

#include "process/hold.h"
#include "process/injection_state.h"
#include "process/recorder_blob.h"
#include "process/reentry.h"
#include "thread/shadow_stack.h"

#define MAX_ERRNO 4095

struct injection *injection_new(const struct tracee *tracee, const GArray *threads)
{
    struct injection *injection = g_new0(struct injection, 1);
    injection->tracee = tracee;
    injection->is_lost = true;
    for (guint i = 0; i < threads->len; i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        int signal, event = hold_stop_event(tid, &signal);
        injection->is_lost &= event < 0 || event == PTRACE_EVENT_EXIT;
        if (event == 0 || event == PTRACE_EVENT_STOP || event == PTRACE_EVENT_EXEC)
            injection->tid = tid;
        injection->is_at_exec = event == PTRACE_EVENT_EXEC;
        if (event == PTRACE_EVENT_STOP)
            break;
    }
    return injection;
}

struct injection *injection_new_for_copy(const struct tracee *tracee, const GArray *threads)
{
    struct injection *injection = injection_new(tracee, threads);
    injection->lead = blob_get().directory->cave_share - blob_get().directory->cave_copy;
    return injection;
}

bool status_shows_sandbox(const char *theirs)
{
    uint64_t mode = procfs_field(theirs, "Seccomp", 10);
    g_autofree char *ours = mode ? procfs_read(getpid(), "status", NULL) : NULL;
    return mode != procfs_field(ours, "Seccomp", 10) ||
           procfs_field(theirs, "Seccomp_filters", 10) > procfs_field(ours, "Seccomp_filters", 10);
}

bool thread_is_sandboxed(pid_t tid)
{
    g_autofree char *status = procfs_read(tid, "status", NULL);
    return status_shows_sandbox(status);
}

size_t injection_cave_size(const struct injection *injection)
{
    const struct recorder_directory *directory = blob_get().directory;
    return injection->lead + directory->cave_end - directory->cave_share + CHAIN_CODE_SIZE;
}

/*
 * The unused end of the last page of some file's code. `lead` moves no other code, as a thread that
 * a killed memtrace has borrowed may still be running it.
 */
static uint64_t find_cave(const struct tracee *tracee, uint32_t lead)
{
    /* A call from anywhere else would be dispatched to the trapper. */
    g_assert(!tracee->trapper || MAX_CAVE <= TRAPPER_CAVE_BYTES);
    if (tracee->trapper)
        return tracee->trapper;
    uint64_t in_vdso = 0;
    for (guint i = 0; i < tracee->code->len; i++) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (!range->module)
            continue;
        uint64_t inside = MAX(range->start, range->end - PAGE_BYTES),
                 cave = range->end - MAX_CAVE - lead;
        size_t available;
        Elf64_Ehdr header;
        if (range->inode && elf_file_bytes(range->module->file, inside - range->bias, &available) &&
            inside + available <= cave)
            return cave;
        /* A static program may have no room, but the vDSO ends with its section headers. */
        if (!range->inode && tracee_read(tracee, range->start, &header, sizeof header) &&
            range->start + header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) <= cave)
            in_vdso = cave;
    }
    return in_vdso;
}

bool injection_lose(struct injection *injection, GError **error)
{
    injection->is_lost = true;
    return failure(error, "process %d has ended", injection->tracee->pid);
}

/*
 * In sigsuspend, ppoll and the like, the call's own mask would let a handler run without the call
 * failing. Setting the usual mask ends the call's, until the call starts again.
 */
static void end_temporary_mask(pid_t tid)
{
    uint64_t mask = thread_signal_mask(tid);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

static void set_deferred(struct injection *injection, uint64_t signals)
{
    injection->deferred_signals = signals;
    tracee_write(injection->tracee, injection->frame_address, &signals, sizeof signals);
}

/*
 * A signal that is blocked when it is passed on goes back into its queue, details and all. SIGSTOP
 * cannot be blocked and need not be: a tracer can run a thread of a stopped process.
 */
void injection_defer_signal(struct injection *injection, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    if (signal == SIGSTOP || (thread_signal_mask(injection->tid) & bit))
        return;
    set_deferred(injection, injection->deferred_signals | bit);
    thread_block_signal(injection->tid, signal, true);
}

bool signal_is_own_fault(pid_t tid, int signal)
{
    siginfo_t details;
    return (signal == SIGSYS || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL) &&
           ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) == 0 && details.si_code > 0;
}

/* With a trapper, a fault of the program's may still have been pending when the thread stopped. */
static bool is_from_before(const struct injection *injection, int signal)
{
    return injection->tracee->trapper && !(injection->deferred_signals >> (signal - 1) & 1);
}

/* The end of a step that the trapper began. */
static bool is_stepped(pid_t tid)
{
    siginfo_t details;
    return ptrace(PTRACE_GETSIGINFO, tid, NULL, &details) == 0 && details.si_code == TRAP_TRACE;
}

/* Runs to the next system call's entry or exit. */
static bool step(struct injection *injection, GError **error)
{
    int signal = 0, status;
    if (injection->is_paused || hold_stop_event(injection->tid, &signal) != 0 ||
        (signal == SIGTRAP && !is_stepped(injection->tid)))
        signal = 0;
    injection->is_paused = false;
    for (uint64_t deadline = monotonic_ns() + RUN_TIMEOUT;;) {
        if (signal)
            injection_defer_signal(injection, signal);
        if (ptrace(PTRACE_SYSCALL, injection->tid, NULL, signal) != 0 ||
            !hold_await(injection->tid, &status) || status >> 8 == PTRACE_EVENT_EXIT)
            return injection_lose(injection, error);
        if (status == SYSCALL_STOP)
            return true;
        unsigned long child;
        if (status >> 8 == PTRACE_EVENT_CLONE &&
            ptrace(PTRACE_GETEVENTMSG, injection->tid, NULL, &child) == 0)
            injection->child = (pid_t)child;
        signal = status >> 8 ? 0 : status;
        if (signal_is_own_fault(injection->tid, signal) && !is_from_before(injection, signal))
            return failure(error, "a system call made in it raised %s", g_strsignal(signal));
        if (!signal && monotonic_ns() > deadline)
            return failure(error, "its thread %d does not get to a system call", injection->tid);
    }
}

/* The kernel would abort it, but forgets it on finding the thread elsewhere. Since Linux 5.13. */
static void abort_restartable_sequence(struct injection *injection)
{
    struct __ptrace_rseq_configuration area;
    uint64_t address;
    struct rseq_cs sequence;
    if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, injection->tid, sizeof area, &area) > 0 &&
        tracee_read(injection->tracee, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
                    &address, sizeof address) &&
        tracee_read(injection->tracee, address, &sequence, sizeof sequence) &&
        injection->saved.ip - sequence.start_ip < sequence.post_commit_offset)
        injection->saved.ip = sequence.abort_ip;
}

const char *injection_status(struct injection *injection)
{
    if (!injection->status)
        injection->status = procfs_read(injection->tid, "status", NULL);
    return injection->status;
}

static bool lift_restrictions(struct injection *injection, bool is_at_exec, GError **error)
{
    /* At an exec it is still off, as the loader turns it on only after mapping the libraries. */
    g_auto(GStrv) environment = is_at_exec ? procfs_environment(injection->tid) : NULL;
    const char *status = injection_status(injection);
    if (is_at_exec ? shadow_stack_is_asked_for(environment)
                   : shadow_stack_is_on(injection->tid, status))
        return failure(error,
                       "it uses a shadow stack, which hooks would break; use --engine uprobe");
    if (!status_shows_sandbox(status))
        return true;
    injection->seccomp_suspended = ptrace(PTRACE_SETOPTIONS, injection->tid, NULL,
                                          FOLLOW_OPTIONS | PTRACE_O_SUSPEND_SECCOMP) == 0;
    return injection->seccomp_suspended ||
           failure(error,
                   "it has a seccomp filter, which might kill it for the system calls that "
                   "load the recorder; use %s--engine uprobe",
                   geteuid() ? "sudo with " : "");
}

bool injection_begin(struct injection *injection, bool for_chain, GError **error)
{
    const struct tracee *tracee = injection->tracee;
    if (!injection->tid)
        return failure(error, "none of its threads is free to load the recorder; try again");
    if (!(injection->cave = find_cave(tracee, injection->lead)))
        return failure(error, "its code has no spare bytes to load the recorder from");
    reentry_keep_timeout(injection->tid);
    int signal = 0, event = hold_stop_event(injection->tid, &signal);
    if (!lift_restrictions(injection, event == PTRACE_EVENT_EXEC, error))
        return false;
    /* The exec has yet to store its result, over a call's number. A chain has that on the stack. */
    if (event == PTRACE_EVENT_EXEC && !for_chain && !hold_settle(injection->tid))
        return injection_lose(injection, error);
    if (event == PTRACE_EVENT_STOP && signal == SIGTRAP)
        thread_undo_interruption(injection->tid);
    if (THREAD_GET_ALL(injection->tid, &injection->saved) != 0)
        return injection_lose(injection, error);
    if (for_chain) {
        injection->saved.result = 0;
    } else {
        end_temporary_mask(injection->tid);
        abort_restartable_sequence(injection);
        injection->must_reenter = thread_reentry(injection->tid) != REENTRY_NEEDLESS;
    }

    struct blob blob = blob_get();
    struct return_frame frame;
    size_t size = injection->frame_size =
        return_frame_fill(&frame, injection->tid, &injection->saved);
    if (!size)
        return failure(error, "the vector registers of its thread %d cannot be saved; try again",
                       injection->tid);
    injection->frame_address = (injection->saved.sp - RED_ZONE - size) & -RETURN_FRAME_ALIGNMENT;
    g_assert(injection_cave_size(injection) - injection->lead <= MAX_CAVE &&
             injection->lead <= MAX_CAVE);
    uint8_t code[2 * MAX_CAVE];
    size_t before_chain = injection_cave_size(injection) - CHAIN_CODE_SIZE;
    memcpy(code, blob.bytes + blob.directory->cave_share - injection->lead, before_chain);
    memcpy(code + before_chain, CHAIN_CODE, CHAIN_CODE_SIZE);
    injection->has_begun =
        tracee_read(tracee, injection->cave, injection->under_cave,
                    injection_cave_size(injection)) &&
        tracee_read(tracee, injection->frame_address, injection->under_frame, size) &&
        tracee_write(tracee, injection->frame_address, &frame, size) &&
        tracee_write(tracee, injection->cave, code, injection_cave_size(injection));
    return injection->has_begun ||
           failure_errno(error, "cannot write to its memory%s",
                         errno == EIO ? ", as under gVisor or proc_mem.force_override=never" : "");
}

uint64_t injection_cave_address(const struct injection *injection, uint32_t offset)
{
    return injection->cave + injection->lead + offset - blob_get().directory->cave_share;
}

static bool ready(struct injection *injection, GError **error)
{
    return injection->is_lost ? injection_lose(injection, error)
                              : injection->has_begun || injection_begin(injection, false, error);
}

static bool aim(struct injection *injection, uint32_t entry, long number,
                const uint64_t arguments[SYSCALL_ARGUMENTS], GError **error)
{
    struct thread_registers registers = injection->saved;
    registers.ip = injection_cave_address(injection, entry);
    registers.sp = injection->frame_address;
    registers_load_call(&registers, number, arguments);
    return THREAD_SET_ALL(injection->tid, &registers) == 0 || injection_lose(injection, error);
}

/* The process's other threads can change the cave, and its seccomp filter may be suspended. */
static bool accept_call(struct injection *injection, long number, GError **error)
{
    if (THREAD_GET(injection->tid, call) == number)
        return true;
    if (THREAD_SET(injection->tid, call, -1L) != 0)
        return injection_lose(injection, error);
    return failure(error, "it has changed the code that loads the recorder");
}

bool call_has_succeeded(uint64_t result, const char *name, GError **error)
{
    errno = -(int)result;
    return result < (uint64_t)-MAX_ERRNO || failure_errno(error, "%s failed in it", name);
}

#define RUN_CALL(injection, name, result, error) \
    run_call(injection, SYS_##name, #name, result, error)

static bool run_call(struct injection *injection, long number, const char *name, uint64_t *result,
                     GError **error)
{
    struct thread_registers registers;
    /* A pending signal makes the kernel begin a fork again. */
    do {
        if (!step(injection, error) || !accept_call(injection, number, error) ||
            !step(injection, error))
            return false;
        if (THREAD_GET_ALL(injection->tid, &registers) != 0)
            return injection_lose(injection, error);
    } while ((long)registers.result == -ERESTARTNOINTR);
    *result = registers.result;
    return call_has_succeeded(*result, name, error);
}

bool injection_call(struct injection *injection, long number, const char *name,
                    const uint64_t arguments[SYSCALL_ARGUMENTS], uint64_t *result, GError **error)
{
    return ready(injection, error) &&
           aim(injection, blob_get().directory->cave_call, number, arguments, error) &&
           run_call(injection, number, name, result, error);
}

bool injection_map_code(struct injection *injection, uint64_t hint, uint64_t size,
                        uint64_t *address, GError **error)
{
    return INJECT(injection, address, error, mmap, hint, size, PROT_READ | PROT_EXEC,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void injection_unmap(struct injection *injection, uint64_t address, uint64_t size)
{
    INJECT(injection, &address, NULL, munmap, address, size);
}

/* What a prctl that writes a number gives; -1 if it fails. */
static int ask_prctl(struct injection *injection, int option)
{
    int value;
    uint64_t result;
    if (!ready(injection, NULL))
        return -1;
    uint64_t answer = injection->frame_address + offsetof(struct return_frame, answer);
    return INJECT(injection, &result, NULL, prctl, option, answer) &&
                   tracee_read(injection->tracee, answer, &value, sizeof value)
               ? value
               : -1;
}

bool injection_finds_ticks_forbidden(struct injection *injection)
{
    return ask_prctl(injection, PR_GET_TSC) == PR_TSC_SIGSEGV;
}

bool injection_finds_subreaper(struct injection *injection)
{
    return ask_prctl(injection, PR_GET_CHILD_SUBREAPER) > 0;
}

pid_t injection_begin_copy(struct injection *injection, GError **error)
{
    if (!ready(injection, error))
        return 0;
    /* The helper inherits the mask, and so never runs a handler of the program's. */
    set_deferred(injection, injection->deferred_signals | ~thread_signal_mask(injection->tid));
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {SIG_BLOCK, injection->frame_address, 0,
                                                   sizeof(uint64_t)};
    uint64_t result;
    if (aim(injection, blob_get().directory->cave_copy, SYS_rt_sigprocmask, arguments, error) &&
        RUN_CALL(injection, rt_sigprocmask, &result, error))
        RUN_CALL(injection, clone, &result, error);
    return injection->child;
}

void injection_end_copy(struct injection *injection)
{
    uint64_t result;
    if (!injection->is_lost)
        RUN_CALL(injection, wait4, &result, NULL);
}

/*
 * Another of its threads may have put any file in the descriptor's place, so that is neither opened
 * nor sized until it is known to be a memfd. The seals keep the process from crashing memtrace.
 */
int memfd_take(pid_t tid, int remote_fd, uint64_t size)
{
    g_autofree char *remote = g_strdup_printf("fd/%d", remote_fd);
    OWNED_FD place = procfs_open(tid, remote, O_PATH);
    if (place < 0)
        return -1;
    g_autofree char *own = g_strdup_printf("/proc/self/fd/%d", place);
    g_autofree char *path = g_file_read_link(own, NULL);
    struct statfs file_system;
    if (g_strcmp0(path, SHARED_MEMORY_PATH) || fstatfs(place, &file_system) != 0 ||
        file_system.f_type != TMPFS_MAGIC) {
        errno = EBADF;
        return -1;
    }
    OWNED_FD fd = open(own, O_RDWR | O_CLOEXEC);
    bool is_sealed = fd >= 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0 &&
                     ftruncate(fd, (off_t)size) == 0;
    return is_sealed ? g_steal_fd(&fd) : -1;
}

bool injection_share(struct injection *injection, uint64_t size, uint64_t *address, int *fd,
                     GError **error)
{
    if (!ready(injection, error))
        return false;
    const struct recorder_directory *directory = blob_get().directory;
    const uint64_t arguments[] = {injection_cave_address(injection, directory->cave_name),
                                  MEMFD_FLAGS, [5] = size};
    uint64_t remote_fd;
    if (!aim(injection, directory->cave_share, SYS_memfd_create, arguments, error) ||
        !RUN_CALL(injection, memfd_create, &remote_fd, error))
        return false;

    OWNED_FD own_fd = memfd_take(injection->tid, (int)remote_fd, size);
    bool sized = own_fd >= 0 || failure_errno(error, "cannot share memory with it");
    bool mapped = RUN_CALL(injection, mmap, address, sized ? error : NULL);
    if (!injection->is_lost)
        RUN_CALL(injection, close, &remote_fd, NULL);
    if (mapped && !sized)
        injection_unmap(injection, *address, size);
    *fd = mapped && sized ? g_steal_fd(&own_fd) : -1;
    return mapped && sized;
}

bool injection_repeat_exec(struct injection *injection, GError **error)
{
    size_t size = 0;
    g_autofree Elf64_auxv_t *vector = (void *)procfs_read(injection->tid, "auxv", &size);
    uint64_t path = 0, count = 0;
    for (size_t i = 0; i < size / sizeof *vector; i++)
        if (vector[i].a_type == AT_EXECFN)
            path = vector[i].a_un.a_val;
    if (!ready(injection, error))
        return false;
    /* The new stack holds argc, then argv, then the environment. */
    uint64_t sp = injection->saved.sp;
    tracee_read(injection->tracee, sp, &count, sizeof count);
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {path, sp + 8, sp + 8 * (count + 2)};
    if (!aim(injection, blob_get().directory->cave_call, SYS_execve, arguments, error))
        return false;
    injection->is_lost = true;
    return ptrace(PTRACE_DETACH, injection->tid, NULL, NULL) == 0 ||
           injection_lose(injection, error);
}

static void restore_filter(struct injection *injection)
{
    if (injection->seccomp_suspended)
        ptrace(PTRACE_SETOPTIONS, injection->tid, NULL, FOLLOW_OPTIONS);
    injection->seccomp_suspended = false;
}

/* Stops at the entry of a call. */
static bool enter_call(struct injection *injection, long number, uint64_t first)
{
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {first};
    return aim(injection, blob_get().directory->cave_call, number, arguments, NULL) &&
           step(injection, NULL) && accept_call(injection, number, NULL);
}

/* It runs none of the program's code until it has the saved registers. */
static bool prepare_return(struct injection *injection)
{
    if (injection->must_reenter)
        return enter_call(injection, SYS_getpid, registers_argument(&injection->saved, 0));
    if (return_frame_has_vectors(injection->frame_size) &&
        !(enter_call(injection, SYS_rt_sigreturn, 0) && step(injection, NULL)))
        return false;
    return injection->is_paused || hold_settle(injection->tid);
}

static void give_back(struct injection *injection)
{
    pid_t tid = injection->tid;
    if (!prepare_return(injection))
        return;
    uint64_t mask = thread_signal_mask(tid) & ~injection->deferred_signals;
    if (injection->deferred_signals)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    struct thread_registers registers = injection->saved;
    /* The call that it has entered becomes its own. */
    if (injection->must_reenter)
        registers_enter_call(&registers);
    restore_filter(injection);
    if (THREAD_SET_ALL(tid, &registers) != 0)
        return;
    const struct tracee *tracee = injection->tracee;
    tracee_write(tracee, injection->cave, injection->under_cave, injection_cave_size(injection));
    tracee_write(tracee, injection->frame_address, injection->under_frame, injection->frame_size);
    g_autofree void *zeros = g_malloc0(injection->chain_size);
    if (zeros)
        tracee_write(tracee, injection->frame_address - injection->chain_size, zeros,
                     injection->chain_size);
    if (injection->must_reenter)
        reentry_finish(tid);
}

void injection_free(struct injection *injection)
{
    if (injection->has_begun && !injection->is_lost)
        give_back(injection);
    restore_filter(injection);
    g_free(injection->status);
    g_free(injection);
}
