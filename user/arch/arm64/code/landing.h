/*
 * A return address through which a wrapper gets control back and an exception still passes.
 *
 * Unwinders know no frame of ours, and there is no one way to tell them all. So the wrapper lays
 * its stack out as the .eh_frame entry of one of the program's own functions says, and gives as the
 * return address that function's `blr x19`, or the like. With that register pointing into the
 * wrapper, a return comes straight back. An unwinder restores the register from the frame and goes
 * on to the real caller.
 */
#pragma once

#include "abi/unwind_rule.h"
#include "binary/elf_file.h"

#define FIRST_CALLEE_SAVED 19

struct landing {
    uint64_t address;
    uint32_t frame_size; /* from sp to the CFA */
    uint32_t fp_offset;  /* from x29 to the CFA, if that is how the entry finds it; or 0 */
    bool is_signed;      /* the saved return address is, with key A */
    uint8_t called;
    uint32_t slots[DWARF_RA + 1]; /* by register: bytes below the CFA, or 0 */
};

/* Finds one whose frame has `room` free bytes at its bottom, for arguments. */
bool landing_find(struct elf_file *file, uint32_t room, struct landing *landing);
