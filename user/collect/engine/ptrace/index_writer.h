/* Fills in the struct unwind_index that follows the recorder in a process. */
#pragma once

#include "abi/unwind_index.h"
#include "process/tracee.h"

/* Enters the recorder itself, unless that has been done. Returns the marker for calls, or 0. */
uint64_t unwind_index_start(const struct tracee *tracee, uint64_t recorder);
/* Before any jump leads there. If it fails, the program's backtraces end in that area. */
void unwind_index_add(const struct tracee *tracee, uint64_t recorder, struct indexed_area area);
