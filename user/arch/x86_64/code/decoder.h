/* One x86-64 instruction of a file, reduced to what placing probes and hooks depends on. */
#pragma once

#include "binary/elf_file.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,          /* to `target`, or indirectly where that is 0 */
    FLOW_BRANCH,        /* to `target`, or on */
    FLOW_JUMP,          /* to `target` */
    FLOW_JUMP_INDIRECT, /* through a register or memory */
    FLOW_RETURN,
    FLOW_TRAP, /* ud2, hlt, int3 */
};

/* Bits for the registers that hold a call's state at entry. Arguments follow in their order. */
enum {
    REGISTER_STACK = 1 << 0,
    REGISTER_FRAME = 1 << 1,
    REGISTER_FIRST_ARGUMENT = 1 << 2,
    REGISTER_ALL = 0xff,
};

/* The steps by which compiled code goes through the table of a switch. */
enum switch_step {
    SWITCH_NONE,
    SWITCH_TAKE_ADDRESS,  /* lea memory(%rip), %reg */
    SWITCH_LOAD_OFFSET,   /* movslq (%table,%index,4), %reg */
    SWITCH_ADD,           /* add %reg, %reg */
    SWITCH_LOAD_ABSOLUTE, /* jmp or mov from memory(,%index,8) */
};

struct instruction {
    uint64_t address;
    const uint8_t *bytes; /* in the file */
    uint8_t size;
    enum flow flow;
    uint64_t target;
    uint64_t memory;      /* the fixed address that an operand names, or 0 */
    bool is_rip_relative; /* whether that is how it names it */
    bool is_nop;          /* endbr64 too */
    bool is_emulated;     /* by the kernel, under a uprobe */
    unsigned may_write;   /* REGISTER_ bits; all of them unless it is a plain, known instruction */
    enum switch_step switch_step;
};

/* False outside the file, and for any instruction whose length is not certain. */
bool instruction_decode(struct elf_file *file, uint64_t address, struct instruction *instruction);
/* The same for the first one that does something, within a few instructions. */
bool instruction_decode_past_nops(struct elf_file *file, uint64_t address,
                                  struct instruction *instruction);

#define MAX_CALL_SIZE 7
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
