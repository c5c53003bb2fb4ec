#include "collect/engine/uprobe/features.h"

#include <bpf/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "collect/engine/uprobe/links.h"
#include "machine/constants.h"

bool kernel_has_uprobe_multi(void)
{
    const struct bpf_insn returns_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                            {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
    OWNED_FD program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", returns_zero,
                                     G_N_ELEMENTS(returns_zero), &options);

    /* A folder is refused with EBADF. The kernel that mended the filter refuses pid -1 first. */
    const uint64_t zero = 0;
    struct probe_group group = {.path = "/", .offsets = &zero, .cookies = &zero, .count = 1};
    if (program < 0 || multi_link_create(program, getpid(), &group) >= 0 || errno != EBADF)
        return false;
    return multi_link_create(program, -1, &group) < 0 && errno == EINVAL;
}

static void exit_at_once(G_GNUC_UNUSED int signal)
{
    _exit(1);
}

/* The call, made by anything but a trampoline, raises SIGILL. */
static bool uretprobe_call_is_reached(bool behind_filter)
{
    struct sock_filter refuse_it[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_SYSCALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    pid_t child = fork();
    if (child == 0) {
        signal(SIGILL, exit_at_once);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        if (behind_filter)
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){G_N_ELEMENTS(refuse_it), refuse_it});
        _exit(syscall(URETPROBE_SYSCALL) != -1);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) &&
           WEXITSTATUS(status);
}

bool kernel_has_safe_uretprobes(void)
{
    if (!URETPROBE_SYSCALL || uretprobe_call_is_reached(true))
        return true;
    /* Behind a container's own filter, a kernel without the call looks like one that filters it. */
    return prctl(PR_GET_SECCOMP) == 0 && !uretprobe_call_is_reached(false);
}
