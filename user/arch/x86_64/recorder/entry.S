/* The recorder's directory, and the code that C cannot express. */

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

/*
 * Calls `function` with a struct saved_registers, and returns with ZF set if it gave false. Every
 * register is kept: a compiler may rely on one that it knows the hooked function leaves alone.
 */
.macro with_saved_registers function
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, rax, r11, r10, r9, r8, rcx, rdx, rsi, rdi
    push %\register
    .endr
    mov %rsp, %rdi
    call \function
    test %al, %al
    .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax, rbp
    pop %\register
    .endr
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
.endm

enter:
    with_saved_registers recorder_enter
leave:
    with_saved_registers recorder_leave

/*
 * A borrowed thread is sent here with a system call in its registers and its own on its stack.
 * The collector normally takes it back at the call's end. If the collector dies, the thread runs
 * on to the end and restores itself, so nothing here may change the flags.
 */
cave_copy: /* rt_sigprocmask, then clone a helper and reap it; see snapshot/capture/frozen_copy.h */
    syscall
    mov $0x500, %edi /* CLONE_VM | CLONE_FILES, and no signal at its exit */
    mov $0, %esi
    mov $56, %eax
    syscall
    mov %rax, %rcx
    jrcxz 2f
    mov %rax, %rdi
    mov $0x80000000, %edx /* __WCLONE */
    mov $0, %r10d
    mov $61, %eax
    jmp cave_call
    /* The helper and the copy have flags of their own, but must not use the stack. */
2:  xor %edi, %edi
    or $-1, %esi
    mov $2, %edx /* CLOSE_RANGE_UNSHARE */
    mov $436, %eax
    syscall
    test %eax, %eax
    jnz 3f
    xor %esi, %esi
    mov $56, %eax
    syscall
3:  xor %edi, %edi
    mov $60, %eax
    syscall
cave_share: /* memfd_create, then mmap %r9 bytes of it, then close */
    syscall
    mov %rax, %r8
    mov $0, %edi
    mov %r9, %rsi
    mov $3, %edx  /* PROT_READ | PROT_WRITE */
    mov $1, %r10d /* MAP_SHARED */
    mov $0, %r9d
    mov $9, %eax
    syscall
    mov %r8, %rdi
    mov $3, %eax
cave_call:
    syscall
    /* rt_sigprocmask(SIG_UNBLOCK) for the signals that were put off, if any. */
    mov (%rsp), %rcx
    jrcxz 1f
    mov $1, %edi
    mov %rsp, %rsi
    mov $0, %edx
    mov $8, %r10d
    mov $14, %eax
    syscall
1:  .irp register, rax, rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11
    pop %\register
    .endr
    ret $24 + 128 /* the rest of the frame, and the red zone */
cave_name:
    .asciz "memtrace"
cave_end:

    .section .note.GNU-stack, "", @progbits
