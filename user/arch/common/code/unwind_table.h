/* A file's .eh_frame, flattened for a walker that can only search. */
#pragma once

#include "abi/unwind_rule.h"
#include "binary/elf_file.h"

/*
 * struct unwind_row in rising order, no two neighbours with one rule. RULE_MISSING rows cover the
 * gaps and the end. Code at the entry point is RULE_OUTERMOST even where it has no entry.
 */
GArray *unwind_table_build(struct elf_file *file);
