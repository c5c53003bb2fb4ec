#include "binary/x86_landing.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "binary/eh_frame.h"
#include "binary/elf_layout.h"

#define REX_B 0x41
#define GROUP_OPCODE 0xff
#define CALL_REGISTER 0xd0
/* Clear of the bytes that a hook on that function would replace. */
#define PAST_PROLOGUE 24
#define LARGEST_FRAME 1024

static const struct {
    uint8_t dwarf, machine;
} REGISTERS[CALLEE_SAVED] = {{3, 3}, {6, 5}, {12, 12}, {13, 13}, {14, 14}, {15, 15}};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf_CFI, dwarf_cfi_end)

static bool read_slot(Dwarf_Frame *frame, int number, uint32_t *slot)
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

static bool describe(Dwarf_CFI *cfi, int called, uint32_t room, struct landing *landing)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(cfi, landing->address - 1, &frame) != 0)
        return false;
    for (int i = 0; i < CALLEE_SAVED; i++) {
        struct saved_register *saved = &landing->saved[i];
        int index = (called + i) % CALLEE_SAVED;
        saved->number = REGISTERS[index].machine;
        if (!read_slot(frame, REGISTERS[index].dwarf, &saved->slot) ||
            (saved->slot && (saved->slot < 16 || saved->slot > landing->frame_size - room)))
            return false;
    }
    return landing->saved[0].slot;
}

/* Which of REGISTERS the bytes would call through, or -1. They need not be a true instruction. */
static int called_register(const uint8_t *bytes)
{
    bool is_high = bytes[0] == REX_B;
    for (int i = 0; bytes[is_high] == GROUP_OPCODE && i < CALLEE_SAVED; i++)
        if (REGISTERS[i].machine >> 3 == is_high &&
            bytes[is_high + 1] == (CALL_REGISTER | (REGISTERS[i].machine & 7)))
            return i;
    return -1;
}

static bool search_function(struct elf_file *file, Dwarf_CFI *cfi, const struct cfi_fde *fde,
                            uint32_t room, struct landing *landing)
{
    size_t available;
    const uint8_t *start = elf_file_bytes(file, fde->start, &available);
    /* A personality routine would find no entry for this place, and end the program. */
    if (!start || fde->has_lsda || fde->is_signal_frame)
        return false;
    const uint8_t *end = start + MIN(available, fde->end - fde->start);
    for (const uint8_t *at = start + PAST_PROLOGUE; at + 3 <= end; at++) {
        int called = called_register(at);
        if (called < 0)
            continue;
        landing->address = fde->start + (at - start);
        unwind_rule rule = cfi_rule_at(&eh_frame_of(file)->source, landing->address - 1);
        landing->frame_size = rule_offset(rule);
        if (rule_kind(rule) == RULE_SP && landing->frame_size % 16 == 0 &&
            landing->frame_size >= room + 16 && landing->frame_size <= LARGEST_FRAME &&
            describe(cfi, called, room, landing))
            return true;
    }
    return false;
}

bool landing_find(struct elf_file *file, uint32_t room, struct landing *landing)
{
    const struct cfi_source *source = &eh_frame_of(file)->source;
    g_autoptr(Dwarf_CFI) cfi = dwarf_getcfi_elf(file->elf);
    for (uint64_t i = 0; cfi && i < source->table_count; i++) {
        struct cfi_fde fde;
        if (cfi_table_fde(source, i, &fde) && search_function(file, cfi, &fde, room, landing))
            return true;
    }
    return false;
}
