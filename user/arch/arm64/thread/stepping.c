#include "thread/stepping.h"

#include <elf.h>
#include <glib.h>
#include <sys/uio.h>

#include "machine/constants.h"
#include "thread/cave.h"
#include "thread/saved_registers.h"

/* The vDSO's code that ends a signal handler; or 0. */
static uint64_t find_signal_return(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", tid);
    g_autofree Elf64_auxv_t *vector = NULL;
    size_t size = 0;
    g_file_get_contents(path, (char **)&vector, &size, NULL);
    for (size_t i = 0; i < size / sizeof *vector; i++) {
        uint64_t start = vector[i].a_un.a_val;
        errno = 0;
        for (uint64_t at = start;
             vector[i].a_type == AT_SYSINFO_EHDR && !errno && at < start + MAX_PAGE_BYTES; at += 4)
            if (is_signal_return(ptrace(PTRACE_PEEKTEXT, tid, at, NULL)))
                return at;
    }
    return 0;
}

bool thread_step_in_place(pid_t tid, int signal)
{
    struct thread_registers registers;
    struct return_frame frame;
    uint64_t code = find_signal_return(tid), all = UINT64_MAX;
    if (!code || THREAD_GET_ALL(tid, &registers) != 0)
        return false;
    size_t size = return_frame_fill(&frame, tid, &registers);
    registers.ip = code;
    registers.sp = (registers.sp - size) & -RETURN_FRAME_ALIGNMENT;
    registers.flags &= ~TRANSIENT_FLAGS;
    /* In this order, after any part of which the thread comes back as it was. */
    return size &&
           process_vm_writev(tid, &(struct iovec){&frame, size}, 1,
                             &(struct iovec){(void *)registers.sp, size}, 1, 0) == (ssize_t)size &&
           THREAD_SET_ALL(tid, &registers) == 0 &&
           ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all) == 0 &&
           syscall(SYS_tkill, tid, signal) == 0 && ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL) == 0;
}
