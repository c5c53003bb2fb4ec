/* One x86-64 instruction, as decoder.h gives it. */
#pragma once

#include "code/effects.h"

#define MAX_CALL_SIZE 7
/* The most that a PLT entry takes, after any nops. */
#define MAX_STUB_INSTRUCTIONS 1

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
    bool is_emulated;     /* by the kernel, under a uprobe: push, jmp, jcc, call and nop */
    bool refuses_uprobe;  /* none that a compiler begins or ends a function with */
    unsigned may_write;   /* REGISTER_ bits; all of them unless it is a plain, known instruction */
    enum switch_step switch_step;
};

/* What a straight run of instructions has done towards an indirect jump. */
struct jump_clues {
    uint64_t table, offset_loaded_at, added_at, absolute_loaded_at;
};
