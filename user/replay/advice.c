#include "replay/advice.h"

#include <string.h>

#include "abi/event.h"
#include "import/import.h"
#include "session/layers.h"

bool session_is_from_msmemscope(const struct catalog *catalog)
{
    return !g_strcmp0(catalog_info(catalog, INFO_ENGINE), MSMEMSCOPE_ENGINE);
}

bool session_has_pytorch(const struct catalog *catalog)
{
    for (guint id = 1; id < catalog->modules->len; id++)
        if (g_str_has_prefix(catalog_module(catalog, id)->name, "libc10.so"))
            return true;
    return false;
}

static bool lists(const struct catalog *catalog, const char *key, const char *name)
{
    return strstr(catalog_info(catalog, key) ?: "", name);
}

/* Among memtrace's own arguments, which the program's follow. */
static bool was_given(const struct catalog *catalog, const char *option)
{
    const char *command = catalog_info(catalog, INFO_COMMAND) ?: "";
    const char *arguments = catalog_info(catalog, INFO_TARGET_ARGUMENTS) ?: "";
    bool has_program =
        !catalog_info(catalog, INFO_ATTACHED_PID) && g_str_has_suffix(command, arguments);
    return g_strstr_len(command, (gssize)(strlen(command) - (has_program ? strlen(arguments) : 0)),
                        option);
}

static bool has_layer(const struct catalog *catalog, enum layer layer)
{
    return catalog_layers(catalog) & 1U << layer;
}

static bool has_no_stacks(const struct catalog *catalog)
{
    return !g_strcmp0(catalog_info(catalog, INFO_STACK_DEPTH), "0") &&
           !catalog_info_number(catalog, INFO_PYTHON_DEPTH);
}

static const char *for_deeper_stacks(const struct catalog *catalog)
{
    uint64_t native = catalog_info_number(catalog, INFO_STACK_DEPTH);
    uint64_t python = catalog->has_python ? catalog_info_number(catalog, INFO_PYTHON_DEPTH) : 0;
    bool more_native = native && native < MAX_FRAMES;
    bool more_python = python && python < MAX_PYTHON_FRAMES;
    return more_native && more_python ? "with a larger N in --call-stack c:N,python:N"
           : more_native              ? "with a larger N in --call-stack c:N"
           : more_python              ? "with a larger N in --call-stack python:N"
                                      : NULL;
}

static const char *for_snapshot(const struct catalog *catalog)
{
    if (!has_layer(catalog, LAYER_HEAP))
        return "with the heap layer";
    if (was_given(catalog, " --no-snapshot"))
        return "without --no-snapshot";
    return catalog_info(catalog, INFO_SNAPSHOTS) ? NULL : "with 'memtrace collect'";
}

static const char *for_more_snapshots(const struct catalog *catalog)
{
    if (!has_layer(catalog, LAYER_HEAP))
        return "with the heap layer and --snapshot-every DURATION";
    if (was_given(catalog, " --no-snapshot"))
        return "with --snapshot-every DURATION in place of --no-snapshot";
    return was_given(catalog, " --snapshot-every") ? "with a shorter time between snapshots"
                                                   : "with --snapshot-every DURATION";
}

/* The Python package does this part, and is loaded only into a program that is launched. */
static const char *for_pytorch(const struct catalog *catalog, bool was_asked, const char *option)
{
    if (was_asked || !session_has_pytorch(catalog))
        return NULL;
    bool is_attached =
        catalog_info(catalog, INFO_ATTACHED_PID) && !was_given(catalog, " --handshake");
    g_autofree char *how = g_strconcat(
        "with ", option, is_attached ? ", launching the program in place of -p" : "", NULL);
    return g_intern_string(how);
}

static const char *for_kernels(const struct catalog *catalog)
{
    if (!lists(catalog, INFO_EVENTS, "launch"))
        return lists(catalog, INFO_LEVELS, "kernel") ? "with --events launch"
                                                     : "with --events launch --level kernel";
    return lists(catalog, INFO_LEVELS, "kernel") ? NULL : "with --level kernel";
}

static const char *for_accesses(const struct catalog *catalog)
{
    bool was_asked = lists(catalog, INFO_EVENTS, "access");
    if (!has_layer(catalog, LAYER_POOL) && !has_layer(catalog, LAYER_DEVICE))
        return was_asked ? "with the pool and device layers"
                         : "with the pool and device layers and --events access";
    if (session_has_pytorch(catalog))
        return for_pytorch(catalog, was_asked, "--events access");
    return was_asked ? NULL : "with --events access";
}

/* Its files do not say which options were given, so only what they wholly lack is advised. */
static const char *for_msmemscope(const struct catalog *catalog, enum need need)
{
    if (need == NEED_STACKS && has_no_stacks(catalog))
        return "with msMemScope's --call-stack=c,python";
    if (need == NEED_ACCESSES && !lists(catalog, INFO_EVENTS, "access"))
        return "with msMemScope's --events=alloc,free,launch,access";
    if (need == NEED_OPERATORS && !lists(catalog, INFO_LEVELS, "op"))
        return "with msMemScope's --level=op";
    return need == NEED_KERNELS ? "with msMemScope's --level=kernel" : NULL;
}

const char *advice_how(const struct catalog *catalog, enum need need)
{
    if (session_is_from_msmemscope(catalog))
        return for_msmemscope(catalog, need);
    if (!g_strcmp0(catalog_info(catalog, INFO_SNAPSHOTS), SNAPSHOTS_ONLY))
        return NULL;
    bool has_operators = lists(catalog, INFO_LEVELS, "op") || lists(catalog, INFO_EVENTS, "access");
    switch (need) {
    case NEED_FEWER_LOSSES:
        return has_layer(catalog, LAYER_HEAP) ? "with a larger --buffer-size or --memory-threshold"
                                              : "with a larger --buffer-size";
    case NEED_SMALL_BLOCKS:
        return catalog_info_number(catalog, INFO_THRESHOLD) ? "with --memory-threshold 0" : NULL;
    case NEED_STACKS:
        return has_no_stacks(catalog) ? "without --call-stack none" : NULL;
    case NEED_DEEPER_STACKS:
        return for_deeper_stacks(catalog);
    case NEED_SNAPSHOT:
        return for_snapshot(catalog);
    case NEED_MORE_SNAPSHOTS:
        return for_more_snapshots(catalog);
    case NEED_OPERATORS:
        return for_pytorch(catalog, has_operators, "--level op");
    case NEED_KERNELS:
        return for_kernels(catalog);
    case NEED_ACCESSES:
        return for_accesses(catalog);
    case NEED_STEPS:
        return for_pytorch(catalog,
                           has_operators || catalog_info(catalog, INFO_ANALYSES) ||
                               catalog_info(catalog, INFO_STEPS) ||
                               catalog_info(catalog, INFO_WATCH),
                           "--analysis leaks");
    }
    return NULL;
}

const char *advice_after(const char *fact, const struct catalog *catalog, enum need need)
{
    const char *how = advice_how(catalog, need);
    g_autofree char *text = how ? g_strdup_printf("%s Record again %s.", fact, how) : NULL;
    return g_intern_string(text ?: fact);
}
