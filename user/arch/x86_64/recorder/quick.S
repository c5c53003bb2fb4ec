/*
 * The calls that the quick hooks of hooks.c make to the real function. gdb needs their frame to be
 * exactly this (see unwind_index.h), and the caller's values in the callee-saved registers:
 *
 *     site <- rsp;  marker;  caller's rbp <- rbp;  return address
 *
 * Each is jumped to with the function's arguments, and the site in rcx.
 *
 * The marker is an address in the vDSO whose unwind rule leads to the caller: gdb cannot be given
 * rules, and tries one word after another. Nothing returns there, so no return is mispredicted.
 */
#include "recorder/offsets.h"

.macro begin name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push unwind_index + INDEX_CALL_MARKER(%rip)
    push %rcx
.endm

.macro leave_and instruction:vararg
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    \instruction
    .cfi_restore_state
.endm

.macro record_entry hook
    mov %rsp, %r8
    .irp register, rdi, rsi, rdx, rcx
    push %\register
    .endr
    mov %rdx, %r9
    mov %rbp, %rdx
    call \hook\()_enter
    .irp register, rcx, rdx, rsi, rdi
    pop %\register
    .endr
.endm

.macro record_return hook
    mov %rax, %rdi
    mov (%rsp), %rsi
    mov %rbp, %rdx
    call \hook\()_leave
    leave_and ret
    .cfi_endproc
.endm

.macro define_calls hook
    begin \hook\()_short_way
    mov %rbp, %gs:THREAD_QUICK_FRAME
    mov %rsp, %gs:THREAD_QUICK_SP
    call *SITE_ORIGINAL(%rcx)
    /* It needs a record after all if it has failed, or if a nested call has opened one for it. */
    test %rax, %rax
    jz 1f
    mov (%rsp), %rcx
    mov %gs:THREAD_RECORDER_ID, %rdx
    cmp SITE_RECORDER_ID(%rcx), %rdx
    jne 1f
    cmpq $0, %gs:THREAD_QUICK_SP
    je 1f
    movq $0, %gs:THREAD_QUICK_SP
    mov %gs:THREAD_IDLE_LIMIT, %rdx
    mov %rdx, %gs:THREAD_QUICK_LIMIT
    leave_and ret
1:  record_return \hook

    begin \hook\()_long_way
    record_entry \hook
    test %al, %al
    jnz 1f
    leave_and jmp *SITE_ORIGINAL(%rcx)
1:  call *SITE_ORIGINAL(%rcx)
    record_return \hook
.endm

.macro define_release hook
    begin \hook\()_long_way
    record_entry \hook
    leave_and jmp *SITE_ORIGINAL(%rcx)
    .cfi_endproc
.endm

    .text
    define_calls quick_malloc
    define_calls quick_calloc
    define_calls quick_realloc
    define_release quick_free
    define_calls python_malloc
    define_calls python_calloc
    define_calls python_realloc
    define_release python_free

    .section .note.GNU-stack, "", @progbits
