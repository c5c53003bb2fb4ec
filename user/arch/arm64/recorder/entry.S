/* The recorder's directory, and the code that C cannot express. */
#include <asm/unistd.h>

#include "recorder/marker.inc"

    .section .directory, "a"
    .globl recorder_start
    .hidden recorder_start
recorder_start:
start:
    .long enter - start, leave - start
    .long quick_malloc - start, quick_calloc - start, quick_realloc - start, quick_free - start
    .long python_malloc - start, python_calloc - start, python_realloc - start, python_free - start
    .long cave_copy - start, cave_share - start, cave_call - start, cave_name - start, cave_end - start
    .long find_fde - start, recorder_eh_frame - start

    .text
    .p2align 4

/*
 * Calls `function` with a struct saved_registers, whose site is in x17, and gives its answer in
 * w16. Every other register is kept: a compiler may rely on one that it knows the hooked function
 * leaves alone. The trampoline has saved x29.
 */
.macro with_saved_registers function
    .cfi_startproc
    push_markers xzr
    stp x0, x1, [sp, #-144]!
    .cfi_adjust_cfa_offset 144
    stp x2, x3, [sp, #16]
    stp x4, x5, [sp, #32]
    stp x6, x7, [sp, #48]
    stp x8, x9, [sp, #64]
    stp x10, x11, [sp, #80]
    stp x12, x13, [sp, #96]
    stp x14, x15, [sp, #112]
    stp x17, x30, [sp, #128]
    .cfi_offset x30, -40
    mov x0, sp
    bl \function
    and w16, w0, #0xff
    ldp x17, x30, [sp, #128]
    .cfi_restore x30
    ldp x14, x15, [sp, #112]
    ldp x12, x13, [sp, #96]
    ldp x10, x11, [sp, #80]
    ldp x8, x9, [sp, #64]
    ldp x6, x7, [sp, #48]
    ldp x4, x5, [sp, #32]
    ldp x2, x3, [sp, #16]
    ldp x0, x1, [sp], #176
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc
.endm

enter:
    with_saved_registers recorder_enter
leave:
    with_saved_registers recorder_leave

/*
 * A thread may wait here for long, so x29 is moved out to the hook's frame: the first whose return
 * address is not in the recorder.
 */
    .globl system_futex
    .hidden system_futex
system_futex:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    adr x10, recorder_start
    adr x11, unwind_index
1:  ldp x12, x13, [x29]
    cmp x13, x10
    ccmp x13, x11, #2, hs
    b.hs 2f
    mov x29, x12
    b 1b
2:  mov x8, #__NR_futex
    svc #0
    ldp x29, x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc

.macro system_call number
    mov x8, #\number
    svc #0
.endm

/* Of members of struct return_frame (thread/cave.h). */
#define FRAME_RESUMES_WAIT 16
#define FRAME_X(number) (312 + 8 * (number))
#define FRAME_SP FRAME_X(31)
#define FRAME_IP FRAME_X(32)

/*
 * A borrowed thread is sent here with a system call in its registers and its own on its stack.
 * The collector normally takes it back at the call's end. If the collector dies, the thread runs
 * on to the end and restores itself, so nothing here may change the flags.
 */
cave_copy: /* rt_sigprocmask, then clone a helper and reap it; see snapshot/capture/frozen_copy.h */
    svc #0
    mov x0, #0x500 /* CLONE_VM | CLONE_FILES, and no signal at its exit */
    mov x1, #0
    system_call __NR_clone
    cbz x0, 2f
    mov x2, #0x80000000 /* __WCLONE */
    mov x3, #0
    mov x8, #__NR_wait4
    b cave_call
    /* The helper and the copy must not use the stack. */
2:  mov w1, #-1
    mov x2, #2 /* CLOSE_RANGE_UNSHARE */
    system_call __NR_close_range
    cbnz x0, 3f
    mov x1, #0
    system_call __NR_clone
3:  mov x0, #0
    system_call __NR_exit
cave_share: /* memfd_create, then mmap x5 bytes of it, then close */
    svc #0
    mov x4, x0
    mov x0, #0
    mov x1, x5
    mov x2, #3 /* PROT_READ | PROT_WRITE */
    mov x3, #1 /* MAP_SHARED */
    mov x5, #0
    system_call __NR_mmap
    mov x0, x4
    mov x8, #__NR_close
cave_call:
    svc #0
    /* Only the kernel can load all registers and the ip, as a jump needs one for its target. */
    ldr x8, [sp, #FRAME_RESUMES_WAIT]
    cbnz x8, 1f
    system_call __NR_rt_sigreturn
    /* But that makes it forget the rest of a timeout. restart_syscall has no use for x0. */
1:  mov x0, #1 /* SIG_UNBLOCK, for the signals that were put off */
    mov x1, sp
    mov x2, #0
    mov x3, #8
    system_call __NR_rt_sigprocmask
    ldp x1, x2, [sp, #FRAME_X(1)]
    ldp x3, x4, [sp, #FRAME_X(3)]
    ldr x5, [sp, #FRAME_X(5)]
    ldr x8, [sp, #FRAME_SP]
    ldr x0, [sp, #FRAME_IP]
    mov sp, x8
    mov x8, #__NR_restart_syscall
    ret x0 /* which needs no BTI instruction at its target */
cave_name:
    .asciz "memtrace"
    .p2align 2
cave_end:

    .section .note.GNU-stack, "", @progbits
