#include "process/rights.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "process/procfs.h"

#define YAMA "/proc/sys/kernel/yama/ptrace_scope"

enum yama_scope {
    YAMA_OPEN,
    YAMA_DESCENDANTS,
    YAMA_PRIVILEGED,
    YAMA_NOBODY
};

static enum yama_scope yama_scope(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents(YAMA, &text, NULL, NULL) ? strtoul(text, NULL, 10) : YAMA_OPEN;
}

static bool has_capability(int capability)
{
    return procfs_status_field(getpid(), "CapEff", 16) >> capability & 1;
}

static bool explain_owner(pid_t pid, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    struct stat memory;
    uid_t owner = procfs_status_field(pid, "Uid", 10);
    if (owner != geteuid())
        return failure(error,
                       "process %d belongs to another user (uid %u); run memtrace as that user, "
                       "or with CAP_SYS_PTRACE and CAP_DAC_OVERRIDE (sudo; in Docker, as root with "
                       "--cap-add=SYS_PTRACE)",
                       pid, owner);
    if (stat(path, &memory) == 0 && memory.st_uid != owner)
        return failure(error,
                       "process %d is setuid, has capabilities or has made itself undumpable, so "
                       "only root may trace it; run memtrace with sudo",
                       pid);
    return true;
}

bool rights_explain(pid_t pid, int code, GError **error)
{
    struct process_stat stat;
    if (code == ESRCH || code == ENOENT || !procfs_stat(pid, &stat))
        return failure(error, "process %d has ended", pid);
    pid_t tracer = (pid_t)procfs_status_field(pid, "TracerPid", 10);
    if (tracer && tracer != getpid()) {
        g_autofree char *name = procfs_read(tracer, "comm", NULL);
        return failure(error,
                       "process %d is already traced by %s (PID %d), and can have only one "
                       "debugger; detach that, or use 'memtrace collect --engine uprobe -p'",
                       pid, name ? g_strchomp(name) : "a debugger", tracer);
    }
    bool privileged = has_capability(CAP_SYS_PTRACE);
    /* /proc/PID/mem has the mode 0600. */
    if (!(privileged && has_capability(CAP_DAC_OVERRIDE)) && !explain_owner(pid, error))
        return false;

    enum yama_scope scope = yama_scope();
    if (scope == YAMA_NOBODY)
        return failure(error, "Yama forbids ptrace until the next boot (kernel.yama.ptrace_scope "
                              "is 3); set it lower for the next one");
    if (!privileged && scope > (stat.parent == getpid() ? YAMA_DESCENDANTS : YAMA_OPEN))
        return failure(error,
                       "Yama forbids tracing process %d (kernel.yama.ptrace_scope is %d); %srun "
                       "memtrace with sudo, or run 'sudo sysctl kernel.yama.ptrace_scope=0'",
                       pid, scope,
                       scope == YAMA_DESCENDANTS ? "launch the program under memtrace, " : "");
    return failure(error,
                   "cannot trace process %d: %s; %s forbids ptrace. In a container, add the right "
                   "(Docker: --cap-add=SYS_PTRACE; Kubernetes: SYS_PTRACE in the securityContext)",
                   pid, g_strerror(code),
                   prctl(PR_GET_SECCOMP) ? "a seccomp filter" : "a security policy");
}

bool rights_check_launch(GError **error)
{
    pid_t child = fork();
    if (child < 0)
        return failure_errno(error, "cannot start a process");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(EXIT_SUCCESS);
    }
    bool works =
        ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0 || rights_explain(child, errno, error);
    kill(child, SIGKILL);
    waitpid(child, NULL, __WALL);
    return works;
}

bool rights_check_attach(GError **error)
{
    return has_capability(CAP_SYS_PTRACE) || yama_scope() == YAMA_OPEN ||
           failure(error,
                   "Yama forbids it; use sudo, or run 'sudo sysctl kernel.yama.ptrace_scope=0'");
}

bool rights_allow_return(bool is_descendant)
{
    return rights_check_attach(NULL) || (is_descendant && yama_scope() == YAMA_DESCENDANTS);
}

bool rights_survive_change(pid_t pid, bool is_made_undumpable)
{
    uint64_t may_change = UINT64_C(1) << CAP_SETUID | UINT64_C(1) << CAP_SETGID;
    return (has_capability(CAP_SYS_PTRACE) && has_capability(CAP_DAC_OVERRIDE)) ||
           !(is_made_undumpable || (procfs_status_field(pid, "CapPrm", 16) & may_change));
}

void rights_adopt_orphans(void)
{
    if (!rights_check_attach(NULL))
        prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool rights_were_withheld(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0)
        return false;
    bool grants = ((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
                  ((file.st_mode & S_ISGID) && file.st_gid != getegid()) ||
                  getxattr(path, "security.capability", NULL, 0) > 0;
    /* In a user namespace of its own, the file's owner is nobody who could grant anything. */
    g_autofree char *theirs = grants ? procfs_link(pid, "ns/user") : NULL;
    g_autofree char *ours = theirs ? procfs_link(getpid(), "ns/user") : NULL;
    return grants && !g_strcmp0(theirs, ours) && !has_capability(CAP_SYS_PTRACE) &&
           !procfs_status_field(pid, "NoNewPrivs", 10) && statvfs(path, &mount) == 0 &&
           !(mount.f_flag & ST_NOSUID);
}
