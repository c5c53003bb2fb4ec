/*
 * For a library with no free address in a jump's reach, as among the gigabytes of CUDA's: its jumps
 * lead to veneers in the unused end of its last page of code, and those to hooks that lie anywhere.
 * Veneers are never changed or removed, as an earlier run may have left jumps to them.
 */
#pragma once

#include "abi/control.h"
#include "code/trampoline.h"
#include "process/tracee.h"

/* Where a range's veneers can lie. It may be empty. */
struct address_span veneers_room(const struct code_range *range);
/* Makes each `jumped_to` a veneer. `hooked` spans the functions. False if they do not fit or reach.
 */
bool veneers_provide(const struct tracee *tracee, const struct code_range *range,
                     struct address_span hooked, struct trampoline *codes, unsigned count);
