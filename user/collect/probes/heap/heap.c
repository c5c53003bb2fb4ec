/* The malloc family, the C++ operators, and jemalloc's and tcmalloc's own functions. */
#include "collect/ledgers/device_state.h"
#include "collect/probes/heap/heap_rows.h"

/* Some of jemalloc's controls make or release many blocks, and do not say which. */
static void check_control_name(struct device_state *state, const struct call *call)
{
    static const char *const UNSEEN[] = {"arena.*.reset", "arena.*.destroy",
                                         "experimental.batch_alloc"};
    const char *name = call_text(call, 0);
    for (size_t i = 0; name && i < G_N_ELEMENTS(UNSEEN); i++)
        if (g_pattern_match_simple(UNSEEN[i], name))
            device_state_tally(
                state, NOTE_GAP,
                "The program named jemalloc's %s, whose effect on blocks is not seen", UNSEEN[i]);
}

// clang-format off
#define RESIZE_BY_GRANT                                                                 \
    HEAP(ACTION_RESIZE, STATUS_NONE, PROBE_EXTENDED, [VALUE_OLD_ADDRESS] = ARG(1),      \
         [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = {.source = 2, .form = FORM_GRANTED},  \
         [VALUE_EXTRA] = ARG(3))
#define WIDE_RESIZE                                                                     \
    YIELDS(ACTION_RESIZE, PROBE_EXTENDED, [VALUE_OLD_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2))
#define CONTROL_NAME                                                                    \
    {ACTION_DESCRIBE, LAYER_NONE, STATUS_UNSEEN, PROBE_STACKLESS,                       \
     .operands = {[VALUE_ADDRESS] = ARG(1)}, .copies = {TEXT_AT(VALUE_ADDRESS)}}
#define GIVEN HEAP(ACTION_ALLOCATE, STATUS_NONE, 0, [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2))
#define RAISE {ACTION_DESCRIBE, LAYER_NONE, STATUS_UNSEEN, .flags = PROBE_RAISES | PROBE_STACKLESS}

static const struct probe PROBES[] = {
    /* Where names share an address the first row wins, so those that throw come first. */
    {NULL, "_Znwm", .row = NEW, TRAIT_FORWARDS},
    {NULL, "_Znam", .row = NEW, TRAIT_FORWARDS},
    {NULL, "_ZnwmSt11align_val_t", .row = NEW},
    {NULL, "_ZnamSt11align_val_t", .row = NEW},
    /* These catch what they call, which may be a throwing form's code. */
    {NULL, "_ZnwmRKSt9nothrow_t", .row = NEW, TRAIT_FORWARDS | TRAIT_NOTHROW},
    {NULL, "_ZnamRKSt9nothrow_t", .row = NEW, TRAIT_FORWARDS | TRAIT_NOTHROW},
    {NULL, "_ZnwmSt11align_val_tRKSt9nothrow_t", .row = NEW, TRAIT_NOTHROW},
    {NULL, "_ZnamSt11align_val_tRKSt9nothrow_t", .row = NEW, TRAIT_NOTHROW},
    {NULL, "tc_new", .row = NEW},
    {NULL, "tc_newarray", .row = NEW},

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

    {NULL, "_ZN11__sanitizer14RunMallocHooksEPKvm", .row = GIVEN, TRAIT_SANITIZER},
    {NULL, "_ZN11__sanitizer14RunMallocHooksEPvm", .row = GIVEN, TRAIT_SANITIZER},
    {NULL, "_ZN11__sanitizer12RunFreeHooksEPKv", .row = RELEASE, TRAIT_SANITIZER},
    {NULL, "_ZN11__sanitizer12RunFreeHooksEPv", .row = RELEASE, TRAIT_SANITIZER},
    /* LeakSanitizer's realloc tells neither of them. */
    {NULL, "_ZN6__lsan12lsan_reallocEPvmRKN11__sanitizer10StackTraceE", .row = RESIZE(1, 2), TRAIT_SANITIZER},
    {NULL, "_ZN6__lsan17lsan_reallocarrayEPvmmRKN11__sanitizer10StackTraceE", .row = RESIZE_ARRAY(1, 2, 3), TRAIT_SANITIZER},

    {NULL, "mallocx", .row = ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "rallocx", .row = RESIZE(1, 2), TRAIT_PREFIXED},
    {NULL, "xallocx", .row = RESIZE_BY_GRANT, TRAIT_PREFIXED},
    {NULL, "dallocx", .row = RELEASE, TRAIT_PREFIXED},
    {NULL, "sdallocx", .row = RELEASE, TRAIT_PREFIXED},
    /* Redis's additions. The quick hook for realloc would not pass on the fourth argument. */
    {NULL, "malloc_with_usize", .row = ALLOCATE(1), TRAIT_PREFIXED},
    {NULL, "calloc_with_usize", .row = ALLOCATE_ARRAY(1, 2), TRAIT_PREFIXED},
    {NULL, "realloc_with_usize", .row = WIDE_RESIZE, TRAIT_PREFIXED},
    {NULL, "free_with_usize", .row = RELEASE, TRAIT_PREFIXED},
    {NULL, "mallctl", .row = CONTROL_NAME, TRAIT_PREFIXED, check_control_name},
    {NULL, "mallctlnametomib", .row = CONTROL_NAME, TRAIT_PREFIXED, check_control_name},

    {NULL, "tc_malloc_skip_new_handler", .row = ALLOCATE(1)},
    {NULL, "tc_delete", .row = RELEASE},
    {NULL, "tc_deletearray", .row = RELEASE},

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

/* They tell an allocator that fails by throwing from one whose return was missed. */
static const struct probe EXCEPTIONS[] = {
    {NULL, "__cxa_throw", .row = RAISE, TRAIT_FOR_THROWS},
    {NULL, "__cxa_rethrow", .row = RAISE, TRAIT_FOR_THROWS},
};
// clang-format on

const struct probe_list HEAP_PROBES = PROBE_LIST(PROBES, 1U << LAYER_HEAP);
const struct probe_list EXCEPTION_PROBES = PROBE_LIST(EXCEPTIONS, ALL_LAYERS);
