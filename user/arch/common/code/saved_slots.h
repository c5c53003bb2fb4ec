/* Where a frame keeps its caller's registers, by libdw's reading of .eh_frame. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf_CFI, dwarf_cfi_end)

/* `slot` is in bytes below the CFA, or 0 if the register is not saved. False for any other rule. */
static inline bool read_saved_slot(Dwarf_Frame *frame, int number, uint32_t *slot)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    *slot = 0;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
        return false;
    if (count != 2 || operations[0].atom != DW_OP_call_frame_cfa ||
        operations[1].atom != DW_OP_plus_uconst)
        return count == 0;
    *slot = -operations[1].number;
    return true;
}
