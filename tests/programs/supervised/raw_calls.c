/* Makes processes and threads by other ways than fork and pthread_create. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "../truth.h"

#ifdef SYS_fork
#define FORK SYS_fork
#else
#define FORK SYS_clone
#endif

static char stack[256 * KIB] __attribute__((aligned(16)));

static void ready(void)
{
    pause_at("ready");
}

static SITE void work(void)
{
    MALLOC(5000);
}

static SITE void borrowed_work(void)
{
    keep(malloc(6000));
}

static int run_borrowed(__attribute__((unused)) void *unused)
{
    borrowed_work();
    return 0;
}

static void in_vfork_child(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        _exit(run_borrowed(NULL));
    await_child(child);
}

static void in_clone_vm_child(void)
{
    await_child(clone(run_borrowed, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL));
}

static void finish_fork(long child)
{
    if (child) {
        await_child((pid_t)child);
        return;
    }
    work();
    _exit(0);
}

static void fork_by_number(void)
{
    finish_fork(syscall(FORK, SIGCHLD, 0, 0));
}

static void raw_fork(void)
{
    finish_fork(RAW_CALL(FORK, SIGCHLD, 0, 0));
}

static void raw_exec(void)
{
    char *arguments[] = {"raw_calls", "ready", "work", NULL};
    RAW_CALL(SYS_execve, "/proc/self/exe", arguments, environ);
}

static void failed_exec(void)
{
    MUST(execl("/nonexistent", "nonexistent", NULL) == -1);
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

static void make_thread(void)
{
    in_threads(1, do_nothing);
}

/* The handler's thread comes between the hook on fork and the system call. */
static void thread_in_fork_handler(void)
{
    pthread_atfork(make_thread, NULL, NULL);
    in_child(work);
}

SCENARIOS(SCENARIO(ready), SCENARIO(work), SCENARIO(in_vfork_child), SCENARIO(in_clone_vm_child),
          SCENARIO(fork_by_number), SCENARIO(raw_fork), SCENARIO(raw_exec), SCENARIO(failed_exec),
          SCENARIO(thread_in_fork_handler))
