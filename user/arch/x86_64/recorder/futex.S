/*
 * system_futex(), for the recorder. A thread may wait here for long, so gdb is shown the way to the
 * hook's caller: see unwind_index.h.
 */
#include <asm/unistd.h>

#include "recorder/offsets.h"

    .text
    .globl system_futex
    .hidden system_futex
system_futex:
    .cfi_startproc
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov %rcx, %r10
    /* Outward to the first frame that returns to code other than the recorder's. */
    lea recorder_start(%rip), %rcx
    lea unwind_index(%rip), %r11
    mov %rsp, %rbp
1:  cmp %rcx, 8(%rbp)
    jb 2f
    cmp %r11, 8(%rbp)
    jae 2f
    mov (%rbp), %rbp
    jmp 1b
2:  push INDEX_WAIT_MARKER(%r11)
    .cfi_adjust_cfa_offset 8
    mov $__NR_futex, %eax
    syscall
    pop %rcx
    .cfi_adjust_cfa_offset -8
    pop %rbp
    .cfi_adjust_cfa_offset -8
    .cfi_restore %rbp
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
