/*
 * Where CPython begins to shut down. Py_FinalizeEx() joins the threads, runs the atexit handlers,
 * and only then sets its `finalizing` word, in code that has no name in a stripped build. So the
 * moment is the first call of one of these functions while that word is set. All come before the
 * modules are freed, and each makes up for a build that has inlined the one before it.
 */
#include "abi/control.h"
#include "collect/probes/probe.h"

// clang-format off
#define SHUTDOWN(symbol) {NULL, symbol, .row = {.action = ACTION_SHUTDOWN}, .detail = (void *)CALL_SHUTDOWN}
// clang-format on

static const struct probe SHUTDOWNS[] = {
    SHUTDOWN("PyThreadState_Clear"), /* frees the thread-local data of a daemon thread */
    SHUTDOWN("PyOS_setsig"), SHUTDOWN("PyGC_Collect"),
    SHUTDOWN("_PyGC_CollectIfEnabled"), /* in its place, in 3.9 */
};

const struct probe_list SHUTDOWN_PROBES = PROBE_LIST(SHUTDOWNS, ALL_LAYERS);
