/* Where an indirect jump leads, as far as the instructions just before it tell. */
#pragma once

#include "code/instruction.h"

struct jump_source {
    uint64_t slot;    /* it jumps to the pointer at this fixed address; or 0 */
    uint64_t target;  /* it jumps to this fixed address, as a linker's veneer does; or 0 */
    bool is_relative; /* it adds an offset from a table, which only a switch does */
    uint64_t table;   /* of 4-byte offsets from itself if so, else of addresses; 0 if unknown */
};

/* For each instruction of a straight run, the jump included. `clues` begins as zeros. */
void jump_clues_note(struct jump_clues *clues, const struct instruction *instruction);
struct jump_source jump_clues_resolve(const struct jump_clues *clues,
                                      const struct instruction *jump);
