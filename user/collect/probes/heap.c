/* The malloc family and the C++ operators. */
#include "collect/probes/probe.h"

// clang-format off
#define HEAP(action, status, flags, ...) {action, LAYER_HEAP, status, flags, .operands = {__VA_ARGS__}}
// clang-format on
#define YIELDS(action, flags, ...) \
    HEAP(action, STATUS_NULL, flags, [VALUE_ADDRESS] = RETURNED, __VA_ARGS__)

#define ALLOCATE(size) YIELDS(ACTION_ALLOCATE, 0, [VALUE_SIZE] = ARG(size))
#define ALLOCATE_ARRAY(count, size) \
    YIELDS(ACTION_ALLOCATE, 0, [OPERAND_COUNT] = ARG(count), [VALUE_SIZE] = ARG(size))
#define ALLOCATE_INTO(pointer, size)      \
    HEAP(ACTION_ALLOCATE, STATUS_NONZERO, \
         0, [VALUE_ADDRESS] = OUT_POINTER(pointer), [VALUE_SIZE] = ARG(size))
#define RESIZE(old, size) \
    YIELDS(ACTION_RESIZE, 0, [VALUE_OLD_ADDRESS] = ARG(old), [VALUE_SIZE] = ARG(size))
#define RESIZE_ARRAY(old, count, size) \
    YIELDS(                            \
        ACTION_RESIZE,                 \
        0, [VALUE_OLD_ADDRESS] = ARG(old), [OPERAND_COUNT] = ARG(count), [VALUE_SIZE] = ARG(size))
#define RELEASE HEAP(ACTION_RELEASE, STATUS_UNSEEN, 0, [VALUE_OLD_ADDRESS] = ARG(1))
#define NEW YIELDS(ACTION_ALLOCATE, PROBE_THROWS, [VALUE_SIZE] = ARG(1))

// clang-format off
static const struct probe PROBES[] = {
    /* Where names share an address the first row wins, so those that throw come first. */
    {NULL, "_Znwm", .row = NEW, TRAIT_FORWARDS},
    {NULL, "_Znam", .row = NEW, TRAIT_FORWARDS},
    {NULL, "_ZnwmSt11align_val_t", .row = NEW},
    {NULL, "_ZnamSt11align_val_t", .row = NEW},
    /* These catch what they call, which may be a throwing form's code. */
    {NULL, "_ZnwmRKSt9nothrow_t", .row = NEW, TRAIT_FORWARDS},
    {NULL, "_ZnamRKSt9nothrow_t", .row = NEW, TRAIT_FORWARDS},
    {NULL, "_ZnwmSt11align_val_tRKSt9nothrow_t", .row = NEW},
    {NULL, "_ZnamSt11align_val_tRKSt9nothrow_t", .row = NEW},
    {NULL, "tc_new", .row = NEW},
    {NULL, "tc_newarray", .row = NEW},
    {NULL, "mi_new", .row = NEW},
    {NULL, "mi_new_aligned", .row = NEW},
    {NULL, "mi_new_nothrow", .row = NEW},
    {NULL, "mi_new_aligned_nothrow", .row = NEW},

    {NULL, "malloc", .row = ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "calloc", .row = ALLOCATE_ARRAY(1, 2), TRAIT_PREFIXED},
    {NULL, "realloc", .row = RESIZE(1, 2), TRAIT_PREFIXED},
    {NULL, "reallocarray", .row = RESIZE_ARRAY(1, 2, 3), TRAIT_PREFIXED},
    {NULL, "posix_memalign", .row = ALLOCATE_INTO(1, 3), TRAIT_PREFIXED},
    {NULL, "aligned_alloc", .row = ALLOCATE(2), TRAIT_PREFIXED},
    {NULL, "memalign", .row = ALLOCATE(2), TRAIT_PREFIXED},
    {NULL, "valloc", .row = ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "pvalloc", .row = ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "free", .row = RELEASE, TRAIT_PREFIXED},
    {NULL, "cfree", .row = RELEASE, TRAIT_PREFIXED},
    {NULL, "free_sized", .row = RELEASE, TRAIT_PREFIXED},
    {NULL, "free_aligned_sized", .row = RELEASE, TRAIT_PREFIXED},

    {NULL, "mallocx", .row = ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "rallocx", .row = RESIZE(1, 2), TRAIT_PREFIXED},
    {NULL, "dallocx", .row = RELEASE, TRAIT_PREFIXED},
    {NULL, "sdallocx", .row = RELEASE, TRAIT_PREFIXED},

    {NULL, "tc_malloc_skip_new_handler", .row = ALLOCATE(1)},
    {NULL, "tc_delete", .row = RELEASE},
    {NULL, "tc_deletearray", .row = RELEASE},

    {NULL, "mi_malloc_small", .row = ALLOCATE(1)},
    {NULL, "mi_malloc_aligned", .row = ALLOCATE(1)},
    {NULL, "mi_mallocn", .row = ALLOCATE_ARRAY(1, 2)},
    {NULL, "mi_zalloc", .row = ALLOCATE(1)},
    {NULL, "mi_zalloc_small", .row = ALLOCATE(1)},
    {NULL, "mi_zalloc_aligned", .row = ALLOCATE(1)},
    {NULL, "mi_calloc_aligned", .row = ALLOCATE_ARRAY(1, 2)},
    {NULL, "mi_reallocn", .row = RESIZE_ARRAY(1, 2, 3)},
    {NULL, "mi_realloc_aligned", .row = RESIZE(1, 2)},
    {NULL, "mi_rezalloc", .row = RESIZE(1, 2)},
    {NULL, "mi_recalloc", .row = RESIZE_ARRAY(1, 2, 3)},
    {NULL, "mi_heap_malloc", .row = ALLOCATE(2)},
    {NULL, "mi_heap_malloc_aligned", .row = ALLOCATE(2)},
    {NULL, "mi_heap_zalloc", .row = ALLOCATE(2)},
    {NULL, "mi_heap_calloc", .row = ALLOCATE_ARRAY(2, 3)},
    {NULL, "mi_heap_realloc", .row = RESIZE(2, 3)},
    {NULL, "mi_free_size", .row = RELEASE},
    {NULL, "mi_free_aligned", .row = RELEASE},
    {NULL, "mi_free_size_aligned", .row = RELEASE},

    {NULL, "_ZdlPv", .row = RELEASE},
    {NULL, "_ZdaPv", .row = RELEASE},
    {NULL, "_ZdlPvm", .row = RELEASE},
    {NULL, "_ZdaPvm", .row = RELEASE},
    {NULL, "_ZdlPvRKSt9nothrow_t", .row = RELEASE},
    {NULL, "_ZdaPvRKSt9nothrow_t", .row = RELEASE},
    {NULL, "_ZdlPvSt11align_val_t", .row = RELEASE},
    {NULL, "_ZdaPvSt11align_val_t", .row = RELEASE},
    {NULL, "_ZdlPvmSt11align_val_t", .row = RELEASE},
    {NULL, "_ZdaPvmSt11align_val_t", .row = RELEASE},
    {NULL, "_ZdlPvSt11align_val_tRKSt9nothrow_t", .row = RELEASE},
    {NULL, "_ZdaPvSt11align_val_tRKSt9nothrow_t", .row = RELEASE},
};
// clang-format on

const struct probe_list HEAP_PROBES = PROBE_LIST(PROBES, 1U << LAYER_HEAP);
