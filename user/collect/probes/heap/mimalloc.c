/* mimalloc 2 and 3. Most of these functions inline the allocator, and so call no other. */
#include "collect/ledgers/arenas.h"
#include "collect/probes/heap/heap_rows.h"

#define OWN TRAIT_IN_ARENA

// clang-format off
/* 0 stands for an argument that the function does not have. */
#define WITH_FLAGS(flags, arena, old, count, size)                                           \
    YIELDS((old) ? ACTION_RESIZE : ACTION_ALLOCATE, PROBE_EXTENDED | (flags),                \
           [VALUE_ARENA] = ARG(arena), [VALUE_OLD_ADDRESS] = ARG(old),                       \
           [OPERAND_COUNT] = ARG(count), [VALUE_SIZE] = ARG(size))
#define EXTENDED(arena, old, count, size) WITH_FLAGS(0, arena, old, count, size)
#define THROWING(arena, old, count, size) WITH_FLAGS(PROBE_THROWS, arena, old, count, size)
#define STRING(arena, original, buffer)                                                      \
    YIELDS(ACTION_ALLOCATE, PROBE_EXTENDED, [VALUE_ARENA] = ARG(arena),                      \
           [VALUE_SIZE] = {.source = (original), .form = FORM_TEXT}, [VALUE_GIVEN] = ARG(buffer))
#define STRING_THROUGH_POINTER                                                               \
    HEAP(ACTION_ALLOCATE, STATUS_NONZERO, PROBE_EXTENDED, [VALUE_ADDRESS] = OUT_POINTER(1),  \
         [VALUE_SIZE] = {.form = FORM_TEXT})
#define RESIZE_THROUGH_POINTER                                                               \
    HEAP(ACTION_RESIZE, STATUS_NONZERO, PROBE_EXTENDED, [VALUE_OLD_ADDRESS] = EARLY64(1, 0), \
         [VALUE_ADDRESS] = OUT_POINTER(1), [OPERAND_COUNT] = ARG(2), [VALUE_SIZE] = ARG(3))
#define EXPAND                                                                               \
    YIELDS(ACTION_RESIZE, PROBE_EXTENDED, [VALUE_OLD_ADDRESS] = ARG(1),                      \
           [VALUE_SIZE] = {.source = 2, .form = FORM_WISHED})

#define CHANGE(change, status, ...)                                                          \
    .row = {ACTION_DESCRIBE, LAYER_NONE, status, PROBE_STACKLESS, .operands = {__VA_ARGS__}}, \
    TRAIT_CHANGES_ARENA, .detail = &(const enum arena_change){change}
#define YIELDS_ARENA(change, parent) \
    CHANGE(change, STATUS_NONE, [VALUE_ARENA] = RETURNED, [VALUE_PARENT_ARENA] = ARG(parent))
#define TAKES_ARENA(change) CHANGE(change, STATUS_UNSEEN, [VALUE_ARENA] = ARG(1))

static const struct probe PROBES[] = {
    {NULL, "mi_new", .row = NEW, OWN},
    {NULL, "mi_new_aligned", .row = NEW, OWN},
    {NULL, "mi_new_nothrow", .row = NEW, OWN | TRAIT_NOTHROW},
    {NULL, "mi_new_aligned_nothrow", .row = NEW, OWN | TRAIT_NOTHROW},
    {NULL, "mi_new_n", .row = THROWING(0, 0, 1, 2), OWN},
    {NULL, "mi_new_realloc", .row = THROWING(0, 1, 0, 2), OWN},
    {NULL, "mi_new_reallocn", .row = THROWING(0, 1, 2, 3), OWN},
    {NULL, "mi_heap_alloc_new", .row = THROWING(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_alloc_new_n", .row = THROWING(1, 0, 2, 3), OWN},

    {NULL, "mi_malloc", .row = ALLOCATE(1), OWN},
    {NULL, "mi_malloc_small", .row = ALLOCATE(1), OWN},
    {NULL, "mi_malloc_aligned", .row = ALLOCATE(1), OWN},
    {NULL, "mi_malloc_aligned_at", .row = ALLOCATE(1), OWN},
    {NULL, "mi_zalloc", .row = ALLOCATE(1), OWN},
    {NULL, "mi_zalloc_small", .row = ALLOCATE(1), OWN},
    {NULL, "mi_zalloc_aligned", .row = ALLOCATE(1), OWN},
    {NULL, "mi_zalloc_aligned_at", .row = ALLOCATE(1), OWN},
    {NULL, "mi_umalloc", .row = ALLOCATE(1), OWN},
    {NULL, "mi_umalloc_small", .row = ALLOCATE(1), OWN},
    {NULL, "mi_umalloc_aligned", .row = ALLOCATE(1), OWN},
    {NULL, "mi_uzalloc_small", .row = ALLOCATE(1), OWN},
    {NULL, "mi_uzalloc_aligned", .row = ALLOCATE(1), OWN},
    {NULL, "mi_valloc", .row = ALLOCATE(1), OWN},
    {NULL, "mi_pvalloc", .row = ALLOCATE(1), OWN},
    {NULL, "mi_memalign", .row = ALLOCATE(2), OWN},
    {NULL, "mi_aligned_alloc", .row = ALLOCATE(2), OWN},
    {NULL, "_aligned_malloc", .row = ALLOCATE(2), OWN},
    {NULL, "mi_posix_memalign", .row = ALLOCATE_INTO(1, 3), OWN},
    {NULL, "__posix_memalign", .row = ALLOCATE_INTO(1, 3), OWN},
    {NULL, "mi_calloc", .row = ALLOCATE_ARRAY(1, 2), OWN},
    {NULL, "mi_calloc_aligned", .row = ALLOCATE_ARRAY(1, 2), OWN},
    {NULL, "mi_mallocn", .row = ALLOCATE_ARRAY(1, 2), OWN},
    {NULL, "mi_ucalloc", .row = ALLOCATE_ARRAY(1, 2), OWN},
    {NULL, "mi_realloc", .row = RESIZE(1, 2), OWN},
    {NULL, "mi_realloc_aligned", .row = RESIZE(1, 2), OWN},
    {NULL, "mi_rezalloc", .row = RESIZE(1, 2), OWN},
    {NULL, "mi_rezalloc_aligned", .row = RESIZE(1, 2), OWN},
    {NULL, "mi_reallocf", .row = RESIZE(1, 2), OWN | TRAIT_ALWAYS_RELEASES},
    {NULL, "mi_reallocn", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_reallocarray", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_recalloc", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_recalloc_aligned", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_recalloc_aligned_at", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_aligned_recalloc", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_aligned_offset_recalloc", .row = RESIZE_ARRAY(1, 2, 3), OWN},
    {NULL, "mi_reallocarr", .row = RESIZE_THROUGH_POINTER, OWN},
    {NULL, "reallocarr", .row = RESIZE_THROUGH_POINTER, OWN},
    {NULL, "mi_expand", .row = EXPAND, OWN},
    {NULL, "mi__expand", .row = EXPAND, OWN},

    /* These take four arguments, and the quick hook for a plain row passes on three. */
    {NULL, "mi_calloc_aligned_at", .row = EXTENDED(0, 0, 1, 2), OWN},
    {NULL, "mi_realloc_aligned_at", .row = EXTENDED(0, 1, 0, 2), OWN},
    {NULL, "mi_rezalloc_aligned_at", .row = EXTENDED(0, 1, 0, 2), OWN},
    {NULL, "mi_urealloc", .row = EXTENDED(0, 1, 0, 2), OWN},

    {NULL, "mi_heap_malloc", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_malloc_small", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_malloc_aligned", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_malloc_aligned_at", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_zalloc", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_zalloc_small", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_zalloc_aligned", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_zalloc_aligned_at", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_heap_calloc", .row = EXTENDED(1, 0, 2, 3), OWN},
    {NULL, "mi_heap_calloc_aligned", .row = EXTENDED(1, 0, 2, 3), OWN},
    {NULL, "mi_heap_calloc_aligned_at", .row = EXTENDED(1, 0, 2, 3), OWN},
    {NULL, "mi_heap_mallocn", .row = EXTENDED(1, 0, 2, 3), OWN},
    {NULL, "mi_heap_realloc", .row = EXTENDED(1, 2, 0, 3), OWN},
    {NULL, "mi_heap_realloc_aligned", .row = EXTENDED(1, 2, 0, 3), OWN},
    {NULL, "mi_heap_realloc_aligned_at", .row = EXTENDED(1, 2, 0, 3), OWN},
    {NULL, "mi_heap_rezalloc", .row = EXTENDED(1, 2, 0, 3), OWN},
    {NULL, "mi_heap_rezalloc_aligned", .row = EXTENDED(1, 2, 0, 3), OWN},
    {NULL, "mi_heap_rezalloc_aligned_at", .row = EXTENDED(1, 2, 0, 3), OWN},
    {NULL, "mi_heap_reallocf", .row = EXTENDED(1, 2, 0, 3), OWN | TRAIT_ALWAYS_RELEASES},
    {NULL, "mi_heap_reallocn", .row = EXTENDED(1, 2, 3, 4), OWN},
    {NULL, "mi_heap_recalloc", .row = EXTENDED(1, 2, 3, 4), OWN},
    {NULL, "mi_heap_recalloc_aligned", .row = EXTENDED(1, 2, 3, 4), OWN},
    {NULL, "mi_heap_recalloc_aligned_at", .row = EXTENDED(1, 2, 3, 4), OWN},
    {NULL, "mi_theap_malloc", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_theap_malloc_small", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_theap_malloc_aligned", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_theap_zalloc", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_theap_zalloc_small", .row = EXTENDED(1, 0, 0, 2), OWN},
    {NULL, "mi_theap_calloc", .row = EXTENDED(1, 0, 2, 3), OWN},
    {NULL, "mi_theap_realloc", .row = EXTENDED(1, 2, 0, 3), OWN},

    /* mi_wcsdup is seen as the mi_malloc that it calls. */
    {NULL, "mi_strdup", .row = STRING(0, 1, 0), OWN},
    {NULL, "mi_strndup", .row = STRING(0, 0, 0), OWN},
    {NULL, "mi_mbsdup", .row = STRING(0, 1, 0), OWN},
    {NULL, "mi_realpath", .row = STRING(0, 0, 2), OWN},
    {NULL, "mi_heap_strdup", .row = STRING(1, 2, 0), OWN},
    {NULL, "mi_heap_strndup", .row = STRING(1, 0, 0), OWN},
    {NULL, "mi_heap_realpath", .row = STRING(1, 0, 3), OWN},
    {NULL, "mi_dupenv_s", .row = STRING_THROUGH_POINTER, OWN},

    {NULL, "mi_free", .row = RELEASE},
    {NULL, "mi_cfree", .row = RELEASE},
    {NULL, "mi_ufree", .row = RELEASE},
    {NULL, "mi_free_small", .row = RELEASE},
    {NULL, "mi_free_size", .row = RELEASE},
    {NULL, "mi_free_aligned", .row = RELEASE},
    {NULL, "mi_free_size_aligned", .row = RELEASE},
    {NULL, "vfree", .row = RELEASE},

    {NULL, "mi_heap_new", YIELDS_ARENA(ARENA_CREATE, 0)},
    {NULL, "mi_heap_new_ex", YIELDS_ARENA(ARENA_CREATE, 0)},
    {NULL, "mi_heap_new_in_arena", YIELDS_ARENA(ARENA_CREATE, 0)},
    {NULL, "mi_heap_theap", YIELDS_ARENA(ARENA_NEST, 1)},
    {NULL, "mi_heap_set_default", TAKES_ARENA(ARENA_SET_DEFAULT)},
    {NULL, "mi_theap_set_default", TAKES_ARENA(ARENA_SET_DEFAULT)},
    {NULL, "mi_heap_delete", TAKES_ARENA(ARENA_DELETE)},
    {NULL, "mi_heap_destroy", TAKES_ARENA(ARENA_DESTROY)},
};
// clang-format on

const struct probe_list MIMALLOC_PROBES = PROBE_LIST(PROBES, 1U << LAYER_HEAP);
