/* libc's wrappers for mappings, and the functions that tell an engine what the program is up to. */
#include "collect/recording/books.h"

// clang-format off
#define MAPPING(action, status, ...) {action, LAYER_MAPPING, status, .operands = {__VA_ARGS__}}
// clang-format on
#define MMAP                                                                                 \
    MAPPING(ACTION_MAP, STATUS_MINUS_ONE, [VALUE_ADDRESS] = RETURNED, [VALUE_SIZE] = ARG(2), \
            [VALUE_PROTECTION] = ARG(3), [VALUE_FLAGS] = ARG(4), [VALUE_OBJECT] = ARG(5),    \
            [VALUE_OFFSET] = ARG(6))
#define MREMAP                                                                          \
    MAPPING(ACTION_REMAP,                                                               \
            STATUS_MINUS_ONE, [VALUE_ADDRESS] = RETURNED, [VALUE_OLD_ADDRESS] = ARG(1), \
            [VALUE_OLD_SIZE] = ARG(2), [VALUE_SIZE] = ARG(3), [VALUE_FLAGS] = ARG(4))
#define MUNMAP \
    MAPPING(ACTION_UNMAP, STATUS_NONZERO, [VALUE_OLD_ADDRESS] = ARG(1), [VALUE_OLD_SIZE] = ARG(2))
#define MPROTECT                                                                             \
    MAPPING(ACTION_PROTECT, STATUS_NONZERO, [VALUE_ADDRESS] = ARG(1), [VALUE_SIZE] = ARG(2), \
            [VALUE_PROTECTION] = ARG(3))
#define BRK MAPPING(ACTION_BREAK, STATUS_NONZERO, [VALUE_ADDRESS] = ARG(1))

// clang-format off
static const struct probe MAPPINGS[] = {
    {NULL, "mmap", .row = MMAP},
    {NULL, "mmap64", .row = MMAP},
    {NULL, "mremap", .row = MREMAP},
    {NULL, "munmap", .row = MUNMAP},
    {NULL, "mprotect", .row = MPROTECT},
    {NULL, "brk", .row = BRK},
};

static const struct probe EXITS[] = {
    {"libc.so.6", "exit", .row = {ACTION_DESCRIBE, LAYER_NONE, .flags = PROBE_STACKLESS},
     .effect = books_begin_exit},
};

static const struct probe CONTROLS[] = {
    {NULL, "__cxa_begin_catch", .row = {.action = ACTION_CATCH}},
    {NULL, "longjmp", .row = {.action = ACTION_JUMP}},
    {NULL, "siglongjmp", .row = {.action = ACTION_JUMP}},
    {NULL, "__longjmp_chk", .row = {.action = ACTION_JUMP}},
    {NULL, "_dl_debug_state", .row = {.action = ACTION_LOADER}},
    {NULL, "fork", .row = {.action = ACTION_SPAWN}},
    {NULL, "vfork", .row = {.action = ACTION_SPAWN}},
    {NULL, "posix_spawn", .row = {.action = ACTION_SPAWN}},
    {NULL, "posix_spawnp", .row = {.action = ACTION_SPAWN}},
    {NULL, "execve", .row = {.action = ACTION_EXECUTE}},
    {NULL, "prctl", .row = {.action = ACTION_PRCTL}},
    {NULL, "syscall", .row = {.action = ACTION_SYSCALL}},
};
// clang-format on

const struct probe_list MAPPING_PROBES = PROBE_LIST(MAPPINGS, 1U << LAYER_MAPPING);
const struct probe_list CONTROL_PROBES = PROBE_LIST(CONTROLS, ALL_LAYERS);
const struct probe_list EXIT_PROBES = PROBE_LIST(EXITS, 1U << LAYER_DEVICE);
