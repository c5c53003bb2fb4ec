/* The trapper's directory, and the code that C cannot express. */

    .globl trapper_start, signal_entry, signal_return, call_stub, call_stub_call, clone_stubs
    .globl relay_unblocked, relay_start, relay_call, relay_end

    .section .directory, "a"
trapper_start:
    .skip 128 /* TRAPPER_CAVE_BYTES */
    .long blocks_on_event - trapper_start, blocks_on_kernel - trapper_start
    .long trapper_variables - trapper_start, trapper_end - trapper_start
    .long trapped_pages - trapper_start

    .text

/* Opens every key before it touches the stack. Ends in the handler that on_signal() gives, if any. */
signal_entry:
    mov %rdx, %r8
    cmpl $0, registers_have_keys(%rip)
    jz 1f
    xor %ecx, %ecx
    rdpkru
    mov %eax, %r9d
    xor %eax, %eax
    wrpkru
1:  mov %r8, %rdx
    mov %rsp, %rcx
    .irp register, rdi, rsi, rdx, r9, r9
    push %\register
    .endr
    call on_signal
    mov %rax, %r11
    .irp register, rax, rax, r8, rsi, rdi
    pop %\register
    .endr
    test %r11, %r11
    jnz 2f
    ret
2:  cmpl $0, registers_have_keys(%rip)
    jz 3f
    xor %ecx, %ecx
    xor %edx, %edx
    wrpkru
3:  mov %r8, %rdx
    xor %eax, %eax
    jmp *%r11

signal_return:
    mov $15, %rax /* rt_sigreturn, in the form that debuggers know */
    syscall

/*
 * Makes the program's system call, with the key open. Then sets the bits of %r11 in PKRU, and goes
 * on at %rcx. A system call loses those two registers, and keeps the others and the flags.
 */
call_stub:
    lea -128(%rsp), %rsp /* the red zone */
    push %rcx
    push %r11
call_stub_call:
    syscall
    pop %r11
    push %rax
    push %rdx
    pushf
    test %r11d, %r11d
    jz 1f
    xor %ecx, %ecx
    rdpkru
    or %r11d, %eax
    wrpkru
1:  popf
    pop %rdx
    pop %rax
    ret $128

.macro set_mask place
    mov $14, %eax /* rt_sigprocmask */
    mov $2, %edi  /* SIG_SETMASK */
    lea \place, %rsi
    xor %edx, %edx
    mov $8, %r10d
    syscall
.endm

/* relay_leave() finds the struct call in %rbx. */
relay_unblocked:
    push %rbx
    mov %rdi, %rbx
    set_mask 56(%rbx)
relay_start:
    .set offset, 0
    .irp register, rax, rdi, rsi, rdx, r10, r8, r9
    mov offset(%rbx), %\register
    .set offset, offset + 8
    .endr
relay_call:
    syscall
    mov %rax, 64(%rbx)
    set_mask all_signals(%rip)
relay_end:
    pop %rbx
    ret

all_signals:
    .quad -1

/* A child may have another stack, or overwrite this one, so each stub stands for one place to go on. */
    .balign 16
clone_stubs:
    .rept 64 /* CLONE_STUBS */
    syscall
    lea -128(%rsp), %rsp
    call after_clone
    .balign 16
    .endr

after_clone:
    pushf
    .irp register, rax, rdi, rsi, rdx, r8, r9, r10, rbp
    push %\register
    .endr
    mov %rsp, %rbp
    and $-16, %rsp
    cld
    mov %rax, %rdi
    mov 72(%rbp), %rsi
    call clones_finish
    mov %rax, 72(%rbp)
    mov %rbp, %rsp
    .irp register, rbp, r10, r9, r8, rdx, rsi, rdi, rax
    pop %\register
    .endr
    popf
    ret $128

    .section .note.GNU-stack, "", @progbits
