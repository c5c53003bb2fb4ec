/*
 * The frame of a hook, for assembly code. Trampolines lay theirs out alike.
 *
 *     x29 -> address of the record;  marker;  a spare word;  marker;  caller's x29;  return address
 *
 * In code with no rules, gdb takes x29 + 16 for the caller's sp, and the pair of words either below
 * or above that for its x29 and return address. Both lead to the marker (abi/unwind_index.h), whose
 * rule pops one pair at a time.
 */
#pragma once

#include "recorder/offsets.h"

/* With sp at the frame record. It changes x16. */
.macro push_markers spare
    ldr x16, unwind_index + INDEX_CALL_MARKER
    mov x29, sp
    stp \spare, x16, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    stp x29, x16, [sp, #-16]!
    .cfi_adjust_cfa_offset 16
    mov x29, sp
.endm
