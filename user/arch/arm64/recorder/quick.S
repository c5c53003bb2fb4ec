/*
 * The calls that the quick hooks of hooks.c make to the real function. Each is jumped to with the
 * function's arguments, the site in x3 and the thread's slot in x4. The site is kept in the spare
 * word of its frame.
 */
#include "recorder/marker.inc"

#define SITE [sp, #16]
#define RECORD [sp]

.macro begin name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    push_markers x3
    .cfi_def_cfa_register x29
.endm

.macro leave_and instruction:vararg
    .cfi_remember_state
    add sp, sp, #32
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    \instruction
    .cfi_restore_state
.endm

/* Leaves the real function in x16, and whether its return is wanted in w17. */
.macro record_entry hook
    mov x4, sp
    stp x0, x1, [sp, #-32]!
    stp x2, x3, [sp, #16]
    mov x5, x2
    ldr x2, [x29]
    bl \hook\()_enter
    and w17, w0, #0xff
    ldp x2, x3, [sp, #16]
    ldp x0, x1, [sp], #32
    ldr x16, [x3, #SITE_ORIGINAL]
.endm

.macro define_calls hook
    begin \hook\()_short_way
    ldr x5, RECORD
    str x5, [x4, #THREAD_QUICK_FRAME]
    str x29, [x4, #THREAD_QUICK_SP]
    ldr x16, [x3, #SITE_ORIGINAL]
    blr x16
    ldr x1, SITE
    ldr x2, RECORD
    adr x3, \hook\()_leave
    bl end_short_way
    leave_and ret
    .cfi_endproc

    begin \hook\()_long_way
    record_entry \hook
    cbnz w17, 1f
    leave_and br x16
1:  blr x16
    ldr x1, SITE
    ldr x2, RECORD
    bl \hook\()_leave
    leave_and ret
    .cfi_endproc
.endm

.macro define_release hook
    begin \hook\()_long_way
    record_entry \hook
    leave_and br x16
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
