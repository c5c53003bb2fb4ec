/* libc's wrappers for mappings, and the functions that tell an engine what the program is up to. */
#include <sys/syscall.h>

#include "abi/control.h"
#include "abi/segment.h"
#include "collect/ledgers/device_state.h"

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
#define SHMAT \
    MAPPING(ACTION_ATTACH, STATUS_MINUS_ONE, [VALUE_ADDRESS] = RETURNED, [VALUE_SEGMENT] = ARG(1))
#define SHMDT MAPPING(ACTION_DETACH, STATUS_NONZERO, [VALUE_OLD_ADDRESS] = ARG(1))

// clang-format off
static const struct probe MAPPINGS[] = {
    {NULL, "mmap", .row = MMAP},
    {NULL, "mmap64", .row = MMAP},
    {NULL, "mremap", .row = MREMAP},
    {NULL, "munmap", .row = MUNMAP},
    {NULL, "mprotect", .row = MPROTECT},
    {NULL, "brk", .row = BRK},
    {NULL, "shmat", .row = SHMAT},
    {NULL, "shmdt", .row = SHMDT},
};

static const struct probe EXITS[] = {
    {"libc.so.6", "exit", .row = {ACTION_DESCRIBE, LAYER_NONE, .flags = PROBE_STACKLESS},
     .effect = device_state_begin_exit},
};

/* These rows get control hooks (control.h), which know each by its enum control_call. */
#define CONTROL(symbol, what, call) {NULL, symbol, .row = {.action = (what)}, .detail = (void *)(call)}
#define WRAPPER(name) CONTROL(#name, ACTION_CONTROL, SYS_##name)

static const struct probe CONTROLS[] = {
    {NULL, "__cxa_begin_catch", .row = {.action = ACTION_CATCH}},
    {NULL, "longjmp", .row = {.action = ACTION_JUMP}},
    {NULL, "siglongjmp", .row = {.action = ACTION_JUMP}},
    {NULL, "__longjmp_chk", .row = {.action = ACTION_JUMP}},
    /* The one ACTION_CONTROL row with no call: see unwind_index.h. */
    {NULL, "_Unwind_Find_FDE", .row = {.action = ACTION_CONTROL}},
    CONTROL("_dl_debug_state", ACTION_LOADER, CALL_LOADER),
    CONTROL("fork", ACTION_SPAWN, SYS_clone),
    CONTROL("_Fork", ACTION_SPAWN, SYS_clone),
    CONTROL("vfork", ACTION_SPAWN, SYS_clone),
    CONTROL("posix_spawn", ACTION_SPAWN, SYS_clone),
    CONTROL("posix_spawnp", ACTION_SPAWN, SYS_clone),
    CONTROL("pidfd_spawn", ACTION_SPAWN, SYS_clone),
    CONTROL("pidfd_spawnp", ACTION_SPAWN, SYS_clone),
    CONTROL("execve", ACTION_EXECUTE, SYS_execve),
    CONTROL("execveat", ACTION_EXECUTE, SYS_execve),
    CONTROL("fexecve", ACTION_EXECUTE, SYS_execve),
    CONTROL("syscall", ACTION_SYSCALL, CALL_BY_NUMBER),
    CONTROL("pthread_create", ACTION_CONTROL, SYS_clone),
    CONTROL("pthread_exit", ACTION_CONTROL, SYS_exit),
    CONTROL("_exit", ACTION_CONTROL, SYS_exit_group),
    CONTROL("_Exit", ACTION_CONTROL, SYS_exit_group),
    /* The first step of glibc's exit(), which has a row already. Each later thread ends with it too. */
    CONTROL("__call_tls_dtors", ACTION_CONTROL, CALL_CLEANUP),
    CONTROL("abort", ACTION_CONTROL, CALL_ABORT),
    CONTROL("seteuid", ACTION_CONTROL, SYS_setresuid),
    CONTROL("setegid", ACTION_CONTROL, SYS_setresgid),
    WRAPPER(clone), WRAPPER(prctl), WRAPPER(madvise), WRAPPER(mlockall),
#ifdef SYS_arch_prctl
    WRAPPER(arch_prctl),
#endif
    WRAPPER(setuid), WRAPPER(setreuid), WRAPPER(setresuid), WRAPPER(setfsuid),
    WRAPPER(setgid), WRAPPER(setregid), WRAPPER(setresgid), WRAPPER(setfsgid),
    /* The mapping layer's rows come first, and do the same. */
    WRAPPER(munmap),
    {NULL, "mremap", .row = {.action = ACTION_MOVE, .operands = {ARG(5)}}},
};
// clang-format on

const struct probe_list MAPPING_PROBES = PROBE_LIST(MAPPINGS, 1U << LAYER_MAPPING);
const struct probe_list CONTROL_PROBES = PROBE_LIST(CONTROLS, ALL_LAYERS);
const struct probe_list EXIT_PROBES = PROBE_LIST(EXITS, 1U << LAYER_DEVICE);
