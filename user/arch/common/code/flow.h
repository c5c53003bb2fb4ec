/* Follows a function's code wherever it goes, other than into calls. */
#pragma once

#include "binary/elf_file.h"

struct code_flow {
    GArray *returns;       /* uint64_t: each is certainly the address of a `ret` */
    GArray *jump_targets;  /* uint64_t, of direct jumps and branches */
    GPtrArray *imports;    /* names that it jumps to through the PLT or GOT; the file owns them */
    bool has_unknown_code; /* some could not be decoded or found */
    bool has_unknown_exit; /* it has an indirect tail call */
    /* Such a switch might lead to the function's first instructions, unseen. */
    bool has_frameless_switch;
};

/* `size` may be 0. */
struct code_flow *code_flow_trace(struct elf_file *file, uint64_t address, uint64_t size);
void code_flow_free(struct code_flow *flow);
DEFINE_OWNED(code_flow, code_flow_free)

/* Whether the code at `address` only jumps through a GOT slot, as a PLT entry does. */
bool code_jumps_to_import(struct elf_file *file, uint64_t address, struct elf_function *import);
/* The code around `address` that one .eh_frame entry, or else one symbol, covers. */
bool code_bounds(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end);
