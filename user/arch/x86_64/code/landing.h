/*
 * A return address through which a wrapper gets control back and an exception still passes.
 *
 * Unwinders know no frame of ours, and there is no one way to tell them all. So the wrapper
 * borrows the frame of one of the program's own functions: it lays its stack out as that
 * function's .eh_frame entry says, and gives as the return address a place in that function whose
 * bytes read `call *%rbx`, or the like. With that register pointing into the wrapper, a return
 * comes straight back. An unwinder restores the register from the frame and goes on to the real
 * caller.
 */
#pragma once

#include "abi/unwind_rule.h"
#include "binary/elf_file.h"

#define CALLEE_SAVED 6

struct landing {
    uint64_t address;
    uint32_t frame_size;    /* from rsp to the CFA, the return address included */
    bool has_frame_pointer; /* rbp must point at its own slot, 16 bytes below the CFA */
    struct saved_register {
        uint8_t number; /* in instructions; the one that is called comes first */
        uint32_t slot;  /* bytes below the CFA, or 0 */
    } saved[CALLEE_SAVED];
};

/* Finds one whose frame has `room` free bytes at its bottom, for arguments. */
bool landing_find(struct elf_file *file, uint32_t room, struct landing *landing);
