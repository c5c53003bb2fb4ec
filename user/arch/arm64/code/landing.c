#include "code/landing.h"

#include <stdlib.h>
#include <string.h>

#include "abi/recorder_memory.h"
#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/assembler.h"
#include "code/instruction.h"
#include "code/saved_slots.h"

/* Clear of the instruction that a hook on that function would replace. */
#define PAST_PROLOGUE 8
#define MAX_FRAME 1024
/* d8 to d15, which a wrapper would have to store too. */
#define FIRST_SAVED_VECTOR 72
#define SAVED_VECTORS 8

/* Returns the deepest slot, or 0 if the frame cannot be imitated. */
static uint32_t read_slots(Dwarf_CFI *cfi, uint64_t address, uint32_t *slots)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return 0;
    uint32_t deepest = 0, slot;
    for (int i = 0; i < SAVED_VECTORS; i++)
        if (!read_saved_slot(frame, FIRST_SAVED_VECTOR + i, &slot) || slot)
            return 0;
    for (int reg = FIRST_CALLEE_SAVED; reg <= LR; reg++) {
        if (!read_saved_slot(frame, reg, &slots[reg]) || slots[reg] % 8 ||
            (reg != LR && slots[reg] == HOOK_RETURN_SLOT))
            return 0;
        deepest = MAX(deepest, slots[reg]);
    }
    return deepest;
}

/* By the rules at `address`. */
static bool describe(struct elf_file *file, Dwarf_CFI *cfi, uint64_t address, uint32_t room,
                     struct landing *landing)
{
    unwind_rule rule = cfi_rule_at(&eh_frame_of(file)->source, address);
    bool follows_fp = rule_kind(rule) == RULE_BP;
    /* Before libdw is asked, which takes longer. */
    if (!follows_fp &&
        (rule_kind(rule) != RULE_SP || rule_offset(rule) < rule_bp_slot(rule) + room))
        return false;
    uint32_t deepest = read_slots(cfi, address, landing->slots);
    landing->fp_offset = follows_fp ? rule_offset(rule) : 0;
    /* Below a frame pointer, the frame may have any size. */
    landing->frame_size =
        follows_fp ? (MAX(deepest, landing->fp_offset) + room + 15) / 16 * 16 : rule_offset(rule);
    return deepest && deepest <= MAX_FRAME && landing->slots[landing->called] &&
           landing->slots[FP] && landing->slots[LR] && landing->frame_size % 16 == 0 &&
           landing->frame_size >= deepest + room && landing->frame_size <= MAX_FRAME;
}

/* A signal at the landing has its own address looked up, and a return to it the one before. */
static bool can_land(struct elf_file *file, Dwarf_CFI *cfi, uint32_t room, struct landing *landing)
{
    struct landing at_call = *landing;
    return describe(file, cfi, landing->address - 1, room, landing) &&
           describe(file, cfi, landing->address, room, &at_call) &&
           !memcmp(at_call.slots, landing->slots, sizeof at_call.slots) &&
           at_call.frame_size == landing->frame_size && at_call.fp_offset == landing->fp_offset;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* libdw does not tell. False if it signs in another way than with paciasp. */
static bool find_signing(const uint8_t *code, size_t size, bool *is_signed)
{
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        uint32_t word = word_at(code + at);
        *is_signed |= word == OP_PACIASP;
        if (word == OP_PACIBSP || word == OP_HINT(39) || (word & 0xffff001fU) == (0xdac10000U | LR))
            return false;
    }
    return true;
}

static bool search_function(struct elf_file *file, Dwarf_CFI *cfi, const struct cfi_fde *fde,
                            uint32_t room, struct landing *landing)
{
    size_t available;
    const uint8_t *code = elf_file_bytes(file, fde->start, &available);
    /* A personality routine would find no entry for this place, and end the program. */
    if (!code || fde->has_lsda || fde->is_signal_frame)
        return false;
    size_t size = MIN(available, fde->end - fde->start);
    for (size_t at = PAST_PROLOGUE; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        uint32_t word = word_at(code + at), called = word_field(word, 5, 5);
        if (word != OP_CALL_TO(called) || called < FIRST_CALLEE_SAVED || called >= FP)
            continue;
        *landing = (struct landing){.address = fde->start + at, .called = called};
        /* The cold part of a function has a frame from its start, and does not show the signing. */
        if (can_land(file, cfi, room, landing))
            return !rule_offset(cfi_rule_at(&eh_frame_of(file)->source, fde->start)) &&
                   find_signing(code, size, &landing->is_signed);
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
