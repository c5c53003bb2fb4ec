/* Decodes one instruction of a file, as far as placing probes and hooks depends on it. */
#pragma once

#include "binary/elf_file.h"
#include "code/instruction.h"

/* False outside the file, and for any instruction whose length is not certain. */
bool instruction_decode(struct elf_file *file, uint64_t address, struct instruction *instruction);
/* Whether the last of these bytes could be a call. */
bool code_ends_in_call(const uint8_t bytes[MAX_CALL_SIZE]);

static inline bool instruction_falls_through(const struct instruction *instruction)
{
    return instruction->flow <= FLOW_BRANCH;
}

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->size;
}

#define MAX_LEADING_NOPS 16

/* Decodes the first one that does something, within a few instructions. */
static inline bool instruction_decode_past_nops(struct elf_file *file, uint64_t address,
                                                struct instruction *instruction)
{
    for (unsigned i = 0; i <= MAX_LEADING_NOPS && instruction_decode(file, address, instruction);
         i++) {
        if (!instruction->is_nop)
            return true;
        address = instruction_end(instruction);
    }
    return false;
}
