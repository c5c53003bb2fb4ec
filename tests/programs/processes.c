/* Forks, execs, plugins, signals and sandboxes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include "truth.h"

/* Under the default threshold, so that these take the hooks' fast path. */
static SITE void small_blocks(void)
{
    for (size_t size = 1; size < 200; size++) {
        char *block = keep(calloc(size, 2));
        MUST(block && !block[size]);
        block[size] = 1;
        MUST((block = realloc(block, 4 * size)) && block[size] == 1);
        free(keep(malloc(size)));
        free(block);
    }
}

static SITE void work(void)
{
    small_blocks();
    free(releasing(MALLOC(3000)));
    MALLOC(5000);
}

static SITE void after_exec(void)
{
    small_blocks();
    MALLOC(7000);
}

/* By way of the thread, whose link outlives the main thread. */
static const char self[] = "/proc/thread-self/exe";
static char *const next_image[] = {"processes", "after_exec", NULL};

static void exec(void)
{
    MUST(execv(self, next_image) == 0);
}

static void *inherited;

static SITE void free_inherited_and_exec(void)
{
    free(inherited);
    MALLOC(6000);
    exec();
}

static SITE void fork_and_exec(void)
{
    inherited = MALLOC(4000);
    in_child(free_inherited_and_exec);
}

static void child(void)
{
    in_child(work);
}

static void many_children(void)
{
    for (int i = 0; i < 12; i++)
        child();
}

static void spawn(void)
{
    pid_t spawned;
    MUST(posix_spawn(&spawned, self, NULL, NULL, next_image, environ) == 0);
    await_child(spawned);
}

static void work_as_orphan(void)
{
    pid_t parent = getpid();
    setsid();
    if (fork() != 0)
        return;
    while (getppid() == parent)
        sched_yield();
    work();
}

/* The pipe closes when the daemon has ended. */
static void double_fork(void)
{
    int ends[2];
    char nothing;
    MUST(pipe(ends) == 0);
    in_child(work_as_orphan);
    close(ends[1]);
    MUST(read(ends[0], &nothing, 1) == 0);
}

static void *exec_in_thread(void *unused)
{
    exec();
    return unused;
}

static void thread_execs(void)
{
    in_threads(1, exec_in_thread);
}

static SITE void *load(const char *name, int flags)
{
    void *library = dlopen(name, RTLD_NOW | flags);
    MUST(library);
    return library;
}

static void plugin(void)
{
    load("libfirst.so", 0);
}

static void deepbind_plugin(void)
{
    load("libfirst.so", RTLD_DEEPBIND);
}

static void plugins_in_turn(void)
{
    dlclose(load("libfirst.so", 0));
    dlclose(load("libsecond.so", 0));
}

static SITE void late_allocator(void)
{
    void *(*allocate)(size_t) = dlsym(load("libmimalloc.so", 0), "mi_malloc");
    ALLOCATED(allocate(9000), 9000);
}

/* A file of its own, so that the loader takes it for another library. */
static void *load_copy(const char *original, int number)
{
    char path[32];
    snprintf(path, sizeof path, "./copy-%d.so", number);
    int from = open(original, O_RDONLY), to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);
    MUST(from >= 0 && to >= 0 && sendfile(to, from, NULL, 1 << 24) > 0);
    close(from);
    close(to);
    return load(path, 0);
}

/* So many that only a part of the mappings is read for each, with new code in every place. */
static void many_plugins(void)
{
    const size_t hole_size = 1 << 16;
    void *hole = mmap(NULL, hole_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct link_map *first, *second;
    MUST(dlinfo(load("libfirst.so", 0), RTLD_DI_LINKMAP, &first) == 0);
    MUST(dlinfo(load("libsecond.so", 0), RTLD_DI_LINKMAP, &second) == 0);
    int count = 0;
    void *latest = NULL;
    while (count < 24)
        latest = load_copy(first->l_name, count++);
    /* The end of the loader's list goes, and another library takes its addresses. */
    dlclose(latest);
    load_copy(second->l_name, count++);
    /* Some of these come above all the others. */
    munmap(hole, hole_size);
    while (count < 30)
        load_copy(second->l_name, count++);
    late_allocator();
}

static pthread_t main_thread;

static void *outlive_main(void *unused)
{
    pthread_join(main_thread, NULL);
    work();
    plugin();
    late_allocator();
    child();
    return unused;
}

static void main_exits_first(void)
{
    pthread_t thread;
    main_thread = pthread_self();
    MUST(pthread_create(&thread, NULL, outlive_main, NULL) == 0);
    pthread_exit(NULL);
}

static void ready(void)
{
    pause_at("ready");
}

static void done(void)
{
    pause_at("done");
}

static void wait_then_work(void)
{
    ready();
    work();
}

static void start_grandchild(void)
{
    in_child(wait_then_work);
    work();
}

static void waiting_descendants(void)
{
    in_child(start_grandchild);
}

static void segfault(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    *(volatile int *)keep(NULL) = 1;
}

static volatile sig_atomic_t deliveries[NSIG];

static void count_signal(int number)
{
    deliveries[number]++;
}

/* Among these are the signals that a tracer is tempted to take for its own. */
static void own_handlers(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGTRAP, SIGURG, SIGSEGV, SIGUSR1, SIGCONT, SIGRTMIN};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], count_signal);
    plugin();
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        raise(numbers[i]);
        kill(getpid(), numbers[i]);
        MUST(deliveries[numbers[i]] == 2);
    }
}

static void close_everything(void)
{
    int output = dup(STDOUT_FILENO);
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        if (descriptor != output)
            close(descriptor);
    dup2(output, STDOUT_FILENO);
    close(output);
}

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(read),
        ALLOW(write),
        ALLOW(brk),
        ALLOW(getpid),
        ALLOW(getrandom),
        ALLOW(restart_syscall),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

SCENARIOS(SCENARIO(work), SCENARIO(after_exec), SCENARIO(exec), SCENARIO(fork_and_exec),
          SCENARIO(child), SCENARIO(many_children), SCENARIO(spawn), SCENARIO(double_fork),
          SCENARIO(thread_execs), SCENARIO(plugin), SCENARIO(deepbind_plugin),
          SCENARIO(plugins_in_turn), SCENARIO(many_plugins), SCENARIO(late_allocator),
          SCENARIO(main_exits_first), SCENARIO(ready), SCENARIO(done),
          SCENARIO(waiting_descendants), SCENARIO(segfault), SCENARIO(own_handlers),
          SCENARIO(close_everything), SCENARIO(sandbox))
