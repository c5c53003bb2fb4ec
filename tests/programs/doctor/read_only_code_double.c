/*
 * A double for a kernel that does not let /proc/PID/mem write to code, as with
 * proc_mem.force_override=never. It runs a command under a seccomp filter on pwrite at offsets of
 * 4 GiB or more, which only that file has. The call fails with EIO, or with `kill` ends its caller.
 *
 * usage: read-only-code-double refuse|kill COMMAND [ARG]...
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../truth.h"

int main(int argc, char **argv)
{
    MUST(argc > 2);
    unsigned action = strcmp(argv[1], "kill") ? SECCOMP_RET_ERRNO | EIO : SECCOMP_RET_KILL_PROCESS;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwrite64, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3]) + 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    execvp(argv[2], argv + 2);
    return 127;
}
