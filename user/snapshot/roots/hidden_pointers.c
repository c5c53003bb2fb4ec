/* Pointers that no scan can find. A runtime may compress or box them, or put them into code. */
#include <string.h>

#include "snapshot/roots/roots.h"

#define RUNS(name) "the program runs " name ", which may hide pointers"

static const struct runtime {
    const char *doubt;
    const char *library;  /* how its file's name starts */
    const char *function; /* that a program has if it is linked in; or NULL */
} RUNTIMES[] = {
    {RUNS("V8"), "libnode.so", "_ZN2v87Isolate10GetCurrentEv"},
    {RUNS("V8"), "libv8", NULL},
    {RUNS("V8"), "libcef.so", NULL},
    {RUNS("a JVM"), "libjvm.so", "JNI_CreateJavaVM"},
    {RUNS("a JVM"), "libj9vm", "graal_create_isolate"},
    {RUNS(".NET"), "libcoreclr.so", "coreclr_initialize"},
    {RUNS("Mono"), "libmonosgen", "mono_jit_init"},
    {RUNS("LuaJIT"), "libluajit", "luaJIT_setmode"},
    {RUNS("the Boehm collector"), "libgc.so", "GC_gcollect"},
    {RUNS("SpiderMonkey"), "libmozjs", NULL},
    {RUNS("SpiderMonkey"), "libxul.so", NULL},
    {RUNS("JavaScriptCore"), "libjavascriptcoregtk", "JSGlobalContextCreate"},
    {RUNS("Julia"), "libjulia", NULL},
    {RUNS("PyPy"), "libpypy", NULL},
    {RUNS("Erlang"), "beam.smp", NULL},
};

static void note_function(const struct elf_function *function, void *context)
{
    for (size_t i = 0; i < G_N_ELEMENTS(RUNTIMES); i++)
        if (RUNTIMES[i].function && function->name[0] == RUNTIMES[i].function[0] &&
            !strcmp(function->name, RUNTIMES[i].function))
            *(const char **)context = RUNTIMES[i].doubt;
}

/* Empty if there is none. */
static const char *doubt_of(const struct loaded_module *module)
{
    struct module_file *file = module->file;
    GQuark key = g_quark_from_static_string("hidden pointers");
    const char *doubt = g_datalist_id_get_data(&file->learnt, key);
    if (doubt)
        return doubt;
    doubt = elf_file_is_go(file->elf) ? RUNS("Go") : "";
    for (size_t i = 0; i < G_N_ELEMENTS(RUNTIMES); i++)
        if (g_str_has_prefix(file->name, RUNTIMES[i].library))
            doubt = RUNTIMES[i].doubt;
    if (!*doubt && module->is_program)
        elf_file_each_function(file->elf, note_function, (void *)&doubt);
    g_datalist_id_set_data(&file->learnt, key, (void *)doubt);
    return doubt;
}

const char *roots_hidden_pointers(const struct address_space *space)
{
    FOR_EACH_IN (const struct loaded_module, module, space->modules)
        if (*doubt_of(module))
            return doubt_of(module);
    FOR_EACH_IN (const struct region, region, space->regions)
        if (!strcmp(region->path, "anon_inode:[io_uring]") ||
            g_str_has_prefix(region->path, "/[aio]"))
            return "the kernel keeps the pointers of the program's asynchronous I/O";
    return NULL;
}
