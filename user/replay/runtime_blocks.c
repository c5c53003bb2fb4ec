#include "replay/runtime_blocks.h"

#include <string.h>

#include "replay/wrappers.h"

/* More blocks than these from one stack are not the runtime's own needs, but the program's leak. */
#define STANDARD_STREAMS 3
#define MAX_THREADS 64
#define MAX_OTHER_BLOCKS 1024

enum runtime_part {
    PART_NONE,
    PART_LIBC,
    PART_LOADER,
    PART_LIBSTDCXX,
};

static const struct {
    const char *prefix;
    enum runtime_part part;
} MODULES[] = {
    {"libc.so", PART_LIBC},        {"libc-2.", PART_LIBC},     {"libpthread", PART_LIBC},
    {"libdl.so", PART_LIBC},       {"libdl-2.", PART_LIBC},    {"libnss_", PART_LIBC},
    {"ld-musl", PART_LIBC},        {"ld-linux", PART_LOADER},  {"ld-2.", PART_LOADER},
    {"libstdc++", PART_LIBSTDCXX}, {"libc++", PART_LIBSTDCXX},
};

/* In a static program, only these reserved names tell the runtime from the rest. */
static const char *const RESERVED_PREFIXES[] = {
    "_IO_", "_dl_", "_nl_", "__tz", "__libc_setup_tls", "_GLOBAL__sub_I_eh_alloc", NULL,
};

/* Parts of the names of functions that never hand what they allocate to their caller. */
static const char *const OWNING_FUNCTIONS[] = {
    /* The loader. */
    "dlopen", "dlmopen", "dlsym", "dlerror", "_dl_catch_", "_dl_map_object", "_dl_non_dynamic_init",
    "_dl_init_paths", "_dl_find_object",
    /* Exit handlers, and the first thread. */
    "atexit", "__libc_setup_tls",
    /* Locales, time zones and the name service. */
    "setlocale", "textdomain", "gettext", "_nl_", "__tz", "tzset", "localtime", "__nss_",
    "getpwuid", "getpwnam", "getgrgid", "getgrnam",
    /* The C++ library. */
    "_GLOBAL__sub_I_eh_alloc", "std::ios_base::Init::", "std::ios_base::sync_with_stdio", NULL};

/* The same, for what each thread needs. */
static const char *const THREAD_FUNCTIONS[] = {"pthread_create", "pthread_setspecific",
                                               "_dl_allocate_tls", "__tls_get_addr", NULL};

static enum runtime_part module_part(const struct catalog_module *module)
{
    for (size_t i = 0; i < G_N_ELEMENTS(MODULES); i++)
        if (g_str_has_prefix(module->name, MODULES[i].prefix))
            return MODULES[i].part;
    return PART_NONE;
}

bool module_is_runtime(const struct catalog_module *module)
{
    return module_part(module) != PART_NONE;
}

static enum runtime_part frame_part(const struct catalog_module *module, const char *function)
{
    enum runtime_part part = module_part(module);
    for (const char *const *prefix = RESERVED_PREFIXES; !part && *prefix; prefix++)
        if (g_str_has_prefix(function, *prefix))
            return PART_LIBC;
    return part;
}

static bool has_part(const char *function, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(function, *parts))
            return true;
    return false;
}

/*
 * Only the runtime's frames next to the allocator count: beyond the first frame of other code,
 * dlopen or setlocale merely called the constructor or callback that did allocate.
 */
bool runtime_owns(const struct catalog *catalog, const struct site *site)
{
    enum runtime_part first = PART_NONE;
    bool asked_by_name = false;
    uint64_t blocks = site_live_estimate(site).count;
    for (uint32_t id = site->stack; id >= STACK_FIRST_ID; id = catalog_stack(catalog, id)->caller) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, id)->frame);
        const char *function = catalog_frame_function(catalog, frame);
        enum runtime_part part = frame_part(catalog_module(catalog, frame->module), function);
        if (!part)
            return false;
        if (!first) {
            first = part;
            asked_by_name = is_global_operator_new(function);
        }
        /* The loader ran a constructor: libstdc++'s own, or one that left by a tail call. */
        if (part == PART_LOADER && first != PART_LOADER)
            return first == PART_LIBSTDCXX && !asked_by_name;
        if (strstr(function, "call_init") || !strcmp(function, "_dl_init"))
            return false;
        if (strstr(function, "doalloc"))
            return blocks <= STANDARD_STREAMS;
        if (has_part(function, THREAD_FUNCTIONS))
            return blocks <= MAX_THREADS;
        /* A thread whose first heap call is free gets its arena there. */
        if (has_part(function, OWNING_FUNCTIONS) || !strcmp(function, "free"))
            return blocks <= MAX_OTHER_BLOCKS;
    }
    return false;
}
