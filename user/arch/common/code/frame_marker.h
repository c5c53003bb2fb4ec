/* Finds the markers by which gdb gets past the hooks; see abi/unwind_index.h. */
#pragma once

#include "abi/unwind_rule.h"
#include "binary/elf_file.h"

/*
 * A return address whose rule is that of a frame with nothing but a frame record, found by RULE_SP
 * or RULE_BP; or 0. If possible it has no symbol, which would mislead in a backtrace.
 */
uint64_t frame_marker_find(struct elf_file *file, enum rule_kind kind);
