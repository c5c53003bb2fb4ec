/* Hand-written code that stacks pass through, and that may have no .eh_frame entry. */
#pragma once

#include "abi/unwind_rule.h"
#include "binary/elf_file.h"

struct unwind_stub {
    uint64_t start, end;
    unwind_rule rule;
};

/*
 * struct unwind_stub in rising order: the entry point, a thread's start and the return from a
 * signal handler, where the file has no entry for them; a coroutine's start; and Go's call of C.
 * They outrank cfi_rule_at(). They are found once; unref the array, and do not change it.
 */
GArray *unwind_stubs_find(struct elf_file *file);
