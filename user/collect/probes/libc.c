/* libc's wrappers for mappings, and the functions that tell an engine what the program is up to. */
#include "collect/probes/probe.h"

#define MAPPING(action, status, ...)      \
    {                                     \
        action, LAYER_MAPPING, status, 0, \
        {                                 \
            __VA_ARGS__                   \
        }                                 \
    }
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
    {NULL, "mmap", MMAP, 0},
    {NULL, "mmap64", MMAP, 0},
    {NULL, "mremap", MREMAP, 0},
    {NULL, "munmap", MUNMAP, 0},
    {NULL, "mprotect", MPROTECT, 0},
    {NULL, "brk", BRK, 0},
};

static const struct probe CONTROLS[] = {
    {NULL, "__cxa_begin_catch", {.action = ACTION_CATCH}, 0},
    {NULL, "longjmp", {.action = ACTION_JUMP}, 0},
    {NULL, "siglongjmp", {.action = ACTION_JUMP}, 0},
    {NULL, "__longjmp_chk", {.action = ACTION_JUMP}, 0},
    {NULL, "_dl_debug_state", {.action = ACTION_LOADER}, 0},
    {NULL, "fork", {.action = ACTION_SPAWN}, 0},
    {NULL, "vfork", {.action = ACTION_SPAWN}, 0},
    {NULL, "posix_spawn", {.action = ACTION_SPAWN}, 0},
    {NULL, "posix_spawnp", {.action = ACTION_SPAWN}, 0},
    {NULL, "execve", {.action = ACTION_EXECUTE}, 0},
    {NULL, "prctl", {.action = ACTION_PRCTL}, 0},
    {NULL, "syscall", {.action = ACTION_SYSCALL}, 0},
};
// clang-format on

const struct probe_list MAPPING_PROBES = PROBE_LIST(MAPPINGS);
const struct probe_list CONTROL_PROBES = PROBE_LIST(CONTROLS);
