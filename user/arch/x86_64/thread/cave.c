#include "thread/cave.h"

#include <glib.h>

/* The kernel restarts an interrupted call only on the way from its own stop, so the frame must. */
size_t return_frame_fill(struct return_frame *frame, G_GNUC_UNUSED pid_t tid,
                         const struct thread_registers *r)
{
    *frame = (struct return_frame){0,     r->result, r->rdi, r->rsi, r->rdx,   r->r10, r->r8,
                                   r->r9, r->rcx,    r->r11, r->ip,  r->flags, r->cs,  0};
    long code = -(long)r->result;
    if ((long)r->call >= 0 &&
        ((code >= ERESTARTSYS && code <= ERESTARTNOHAND) || code == ERESTART_RESTARTBLOCK)) {
        frame->rax = code == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r->call;
        frame->rip -= SYSCALL_SIZE;
    }
    return sizeof *frame;
}

bool return_frame_has_vectors(G_GNUC_UNUSED size_t size)
{
    return false;
}
