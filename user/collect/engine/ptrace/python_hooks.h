/*
 * The hooks on CPython's allocator. Its functions get jumps like any other, but an optimised build
 * seldom calls them: where the allocator's pointer is the expected one, it runs an inlined copy.
 * So each such pointer is redirected to the function's trampoline, as PyMem_SetAllocator would.
 *
 * A pointer that leads elsewhere, as to tracemalloc or the debug hooks, is left alone. These may
 * have inlined copies too, so the pointers that they have saved are redirected. One that Python
 * sets back is redirected again by the recorder. A trampoline is never unmapped, so a copy of its
 * address that the program has kept stays valid.
 */
#pragma once

#include "collect/engine/ptrace/hook_plan.h"
#include "process/tracee.h"

/* Adds all of the hooks, or else a refusal: an allocation with no release would look like a leak.
 */
void python_hooks_plan(struct hook_plan *plan, const struct module *module,
                       const struct probe_table *table);

/* For the hooks of `plan`, whose trampolines are `codes`. */
struct redirects python_hooks_redirects(const struct hook_plan *plan,
                                        const struct trampoline *codes, uint64_t bias);

/*
 * All threads must be stopped for these two. `memory_fd` may be a forked child's. A pointer into
 * one of `areas` is an earlier hook's.
 */
void redirects_apply(const struct redirects *redirects, int memory_fd, const GArray *areas);
void redirects_undo(const struct redirects *redirects, int memory_fd);
