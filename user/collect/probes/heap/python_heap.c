/*
 * CPython's own allocator, in the order of enum python_function. No symbol has these names: the
 * ptrace engine finds the functions (engine/ptrace/python_hooks.h), and the uprobe engine cannot
 * see their inlined copies.
 */
#include "collect/probes/heap/heap_rows.h"

static const struct probe PROBES[] = {
    {NULL, "Python's malloc", .row = ALLOCATE(2)},
    {NULL, "Python's calloc", .row = ALLOCATE_ARRAY(2, 3)},
    {NULL, "Python's realloc", .row = RESIZE(2, 3)},
    {NULL, "Python's free",
     .row = HEAP(ACTION_RELEASE, STATUS_UNSEEN, 0, [VALUE_OLD_ADDRESS] = ARG(2))},
};

const struct probe_list PYTHON_HEAP_PROBES = PROBE_LIST(PROBES, 1U << LAYER_HEAP);
