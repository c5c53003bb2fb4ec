/* The malloc family and the C++ operators. */
#include "collect/probes/probe.h"

#define HEAP(action, status, flags, ...)   \
    {                                      \
        action, LAYER_HEAP, status, flags, \
        {                                  \
            __VA_ARGS__                    \
        }                                  \
    }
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
    {NULL, "_Znwm", NEW, TRAIT_FORWARDS},
    {NULL, "_Znam", NEW, TRAIT_FORWARDS},
    {NULL, "_ZnwmSt11align_val_t", NEW, 0},
    {NULL, "_ZnamSt11align_val_t", NEW, 0},
    /* These catch what they call, which may be a throwing form's code. */
    {NULL, "_ZnwmRKSt9nothrow_t", NEW, TRAIT_FORWARDS},
    {NULL, "_ZnamRKSt9nothrow_t", NEW, TRAIT_FORWARDS},
    {NULL, "_ZnwmSt11align_val_tRKSt9nothrow_t", NEW, 0},
    {NULL, "_ZnamSt11align_val_tRKSt9nothrow_t", NEW, 0},
    {NULL, "tc_new", NEW, 0},
    {NULL, "tc_newarray", NEW, 0},
    {NULL, "mi_new", NEW, 0},
    {NULL, "mi_new_aligned", NEW, 0},
    {NULL, "mi_new_nothrow", NEW, 0},
    {NULL, "mi_new_aligned_nothrow", NEW, 0},

    {NULL, "malloc", ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "calloc", ALLOCATE_ARRAY(1, 2), TRAIT_PREFIXED},
    {NULL, "realloc", RESIZE(1, 2), TRAIT_PREFIXED},
    {NULL, "reallocarray", RESIZE_ARRAY(1, 2, 3), TRAIT_PREFIXED},
    {NULL, "posix_memalign", ALLOCATE_INTO(1, 3), TRAIT_PREFIXED},
    {NULL, "aligned_alloc", ALLOCATE(2), TRAIT_PREFIXED},
    {NULL, "memalign", ALLOCATE(2), TRAIT_PREFIXED},
    {NULL, "valloc", ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "pvalloc", ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "free", RELEASE, TRAIT_PREFIXED},
    {NULL, "cfree", RELEASE, TRAIT_PREFIXED},
    {NULL, "free_sized", RELEASE, TRAIT_PREFIXED},
    {NULL, "free_aligned_sized", RELEASE, TRAIT_PREFIXED},

    {NULL, "mallocx", ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "rallocx", RESIZE(1, 2), TRAIT_PREFIXED},
    {NULL, "dallocx", RELEASE, TRAIT_PREFIXED},
    {NULL, "sdallocx", RELEASE, TRAIT_PREFIXED},

    {NULL, "tc_malloc_skip_new_handler", ALLOCATE(1), 0},
    {NULL, "tc_delete", RELEASE, 0},
    {NULL, "tc_deletearray", RELEASE, 0},

    {NULL, "mi_malloc_small", ALLOCATE(1), 0},
    {NULL, "mi_malloc_aligned", ALLOCATE(1), 0},
    {NULL, "mi_mallocn", ALLOCATE_ARRAY(1, 2), 0},
    {NULL, "mi_zalloc", ALLOCATE(1), 0},
    {NULL, "mi_zalloc_small", ALLOCATE(1), 0},
    {NULL, "mi_zalloc_aligned", ALLOCATE(1), 0},
    {NULL, "mi_calloc_aligned", ALLOCATE_ARRAY(1, 2), 0},
    {NULL, "mi_reallocn", RESIZE_ARRAY(1, 2, 3), 0},
    {NULL, "mi_realloc_aligned", RESIZE(1, 2), 0},
    {NULL, "mi_rezalloc", RESIZE(1, 2), 0},
    {NULL, "mi_recalloc", RESIZE_ARRAY(1, 2, 3), 0},
    {NULL, "mi_heap_malloc", ALLOCATE(2), 0},
    {NULL, "mi_heap_malloc_aligned", ALLOCATE(2), 0},
    {NULL, "mi_heap_zalloc", ALLOCATE(2), 0},
    {NULL, "mi_heap_calloc", ALLOCATE_ARRAY(2, 3), 0},
    {NULL, "mi_heap_realloc", RESIZE(2, 3), 0},
    {NULL, "mi_free_size", RELEASE, 0},
    {NULL, "mi_free_aligned", RELEASE, 0},
    {NULL, "mi_free_size_aligned", RELEASE, 0},

    {NULL, "_ZdlPv", RELEASE, 0},
    {NULL, "_ZdaPv", RELEASE, 0},
    {NULL, "_ZdlPvm", RELEASE, 0},
    {NULL, "_ZdaPvm", RELEASE, 0},
    {NULL, "_ZdlPvRKSt9nothrow_t", RELEASE, 0},
    {NULL, "_ZdaPvRKSt9nothrow_t", RELEASE, 0},
    {NULL, "_ZdlPvSt11align_val_t", RELEASE, 0},
    {NULL, "_ZdaPvSt11align_val_t", RELEASE, 0},
    {NULL, "_ZdlPvmSt11align_val_t", RELEASE, 0},
    {NULL, "_ZdaPvmSt11align_val_t", RELEASE, 0},
    {NULL, "_ZdlPvSt11align_val_tRKSt9nothrow_t", RELEASE, 0},
    {NULL, "_ZdaPvSt11align_val_tRKSt9nothrow_t", RELEASE, 0},
};
// clang-format on

const struct probe_list HEAP_PROBES = PROBE_LIST(PROBES);
