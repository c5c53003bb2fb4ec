#include "code/landing.h"

#include <stdlib.h>
#include <string.h>

#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/saved_slots.h"

#define REX_B 0x41
#define GROUP_OPCODE 0xff
#define CALL_REGISTER 0xd0
/* Clear of the bytes that a hook on that function would replace. */
#define PAST_PROLOGUE 24
#define MAX_FRAME 1024
#define RBP_INDEX 1

static const struct {
    uint8_t dwarf, machine;
} REGISTERS[CALLEE_SAVED] = {{3, 3}, {6, 5}, {12, 12}, {13, 13}, {14, 14}, {15, 15}};

/* Returns the deepest slot, or 0 if the frame cannot be imitated. */
static uint32_t read_slots(Dwarf_CFI *cfi, int called, struct landing *landing)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(cfi, landing->address - 1, &frame) != 0)
        return 0;
    uint32_t deepest = 0;
    for (int i = 0; i < CALLEE_SAVED; i++) {
        struct saved_register *saved = &landing->saved[i];
        int index = (called + i) % CALLEE_SAVED;
        saved->number = REGISTERS[index].machine;
        if (!read_saved_slot(frame, REGISTERS[index].dwarf, &saved->slot) ||
            (saved->slot && saved->slot < 16))
            return 0;
        deepest = MAX(deepest, saved->slot);
    }
    return landing->saved[0].slot ? deepest : 0;
}

static bool describe(Dwarf_CFI *cfi, unwind_rule rule, int called, uint32_t room,
                     struct landing *landing)
{
    landing->has_frame_pointer = rule == rule_make(RULE_BP, 16, 16, 8);
    if (landing->has_frame_pointer ? called == RBP_INDEX : rule_kind(rule) != RULE_SP)
        return false;
    uint32_t deepest = read_slots(cfi, called, landing);
    /* Below a frame pointer, the frame may have any size. */
    landing->frame_size =
        landing->has_frame_pointer ? (deepest + room + 15) / 16 * 16 : rule_offset(rule);
    return deepest && deepest <= MAX_FRAME && landing->frame_size % 16 == 0 &&
           landing->frame_size >= deepest + room && landing->frame_size <= MAX_FRAME;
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

/* A signal at the landing has its own address looked up, and a return to it the one before. */
static bool is_alike_at_call(struct elf_file *file, Dwarf_CFI *cfi, int called, uint32_t room,
                             const struct landing *landing)
{
    struct landing next = {.address = landing->address + 1};
    unwind_rule rule = cfi_rule_at(&eh_frame_of(file)->source, landing->address);
    if (!describe(cfi, rule, called, room, &next))
        return false;
    for (int i = 0; i < CALLEE_SAVED; i++)
        if (next.saved[i].slot != landing->saved[i].slot)
            return false;
    return next.frame_size == landing->frame_size &&
           next.has_frame_pointer == landing->has_frame_pointer;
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
        if (describe(cfi, rule, called, room, landing) &&
            is_alike_at_call(file, cfi, called, room, landing))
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
