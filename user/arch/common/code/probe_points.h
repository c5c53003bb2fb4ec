/*
 * Where in a function's code uprobes go. `size` may be 0, and then .eh_frame gives it. An
 * entry probe moves to the first instruction that the kernel emulates, if the arguments are intact
 * there; any other is single-stepped, at several times the cost.
 */
#pragma once

#include "binary/elf_file.h"

struct thunk {
    uint64_t target;    /* where the jumps end, when that is in this file */
    const char *import; /* otherwise the symbol that the PLT or GOT leads to */
};

/* Whether the function does nothing but jump on, perhaps through more such functions. */
bool function_is_thunk(struct elf_file *file, uint64_t address, struct thunk *thunk);

/*
 * The first emulated instruction that each call reaches exactly once with the stack, the frame and
 * the first `argument_count` argument registers as at entry. Failing that, the first such one that
 * can have a uprobe at all, which is nearly always at `address`; or else 0.
 */
uint64_t function_entry_point(struct elf_file *file, uint64_t address, uint64_t size,
                              unsigned argument_count);
bool point_is_emulated(struct elf_file *file, uint64_t address);

/*
 * Appends (as uint64_t) each `ret` by which a call can come back, through cold parts and tail
 * jumps within the file. The names that it tail-jumps to through the PLT or GOT are appended to
 * `imports` (the file owns them), and followed too if this file defines them. False when there may
 * be other ways out, or a `ret` that cannot have a uprobe.
 */
bool function_exits(struct elf_file *file, uint64_t address, uint64_t size, GArray *exits,
                    GPtrArray *imports);
