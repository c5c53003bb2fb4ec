#include "snapshot/capture/core_doubt.h"

#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#include "abi/recorder_memory.h"
#include "base/units.h"
#include "binary/elf_layout.h"

/* These hand the kernel a pointer, which may then be the only one to its block. */
static const char *const KERNEL_KEEPERS[] = {"epoll_ctl", "timer_create", "io_submit",
                                             "io_uring_submit"};

static bool is_libc(const struct core_module *module)
{
    return module->module && g_str_has_prefix(elf_file_soname(module->module->file), "libc.");
}

/* The name of the first module that may call `function`; or NULL. */
static const char *find_caller(const GArray *modules, const char *function)
{
    FOR_EACH_IN (const struct core_module, module, modules) {
        struct cursor names = elf_file_dynamic_strings(module->module->file);
        const char *slash = strrchr(module->path, '/');
        if (!is_libc(module) && cursor_left(&names) &&
            memmem(names.next, cursor_left(&names), function, strlen(function) + 1))
            return slash ? slash + 1 : module->path;
    }
    return NULL;
}

static char *doubt_of_modules(const GArray *modules)
{
    bool has_libc = false;
    FOR_EACH_IN (const struct core_module, module, modules) {
        if (!module->module)
            return g_strdup_printf("%s was not found", module->path);
        if (module->is_unchecked)
            return g_strdup_printf("the core file does not say which build %s was", module->path);
        has_libc |= is_libc(module);
    }
    if (!has_libc)
        return g_strdup("a core file lacks the pointers that the kernel kept, and it is not known "
                        "whether a static program gave it any");
    for (size_t i = 0; i < G_N_ELEMENTS(KERNEL_KEEPERS); i++) {
        const char *caller = find_caller(modules, KERNEL_KEEPERS[i]);
        if (caller)
            return g_strdup_printf("a core file lacks the pointers that %s may have given to %s",
                                   caller, KERNEL_KEEPERS[i]);
    }
    return NULL;
}

static bool is_allocators_call(uint64_t call)
{
    return call == SYS_brk || call == SYS_mmap || call == SYS_munmap || call == SYS_mremap ||
           call == SYS_mprotect || call == SYS_madvise;
}

static char *doubt_of_threads(const struct core_file *core, const GArray *modules)
{
    if (!core->threads->len)
        return g_strdup("the core file has no thread's registers");
    FOR_EACH_IN (const struct stopped_thread, thread, core->threads) {
        const struct thread_registers *registers = &thread->registers;
        if (!core_file_read(core, registers->sp, &(char){0}, 1))
            return g_strdup_printf("the core file lacks the stack of thread %d", thread->tid);
        if ((int64_t)registers->call >= 0 && !is_allocators_call(registers->call))
            continue;
        /* The allocator's inner functions have no symbols, so all of libc counts. */
        FOR_EACH_IN (const struct core_module, module, modules)
            if (registers->ip >= module->start && registers->ip < module->end && is_libc(module))
                return g_strdup_printf("thread %d may have been inside malloc or free",
                                       thread->tid);
    }
    return NULL;
}

/* The kernel leaves out what was never written, but also what it was told not to dump. */
static char *doubt_of_omissions(const struct core_file *core, const GArray *modules)
{
    const char *adviser = find_caller(modules, "madvise");
    if (!core->is_kernels)
        return adviser ? g_strdup_printf("gcore leaves out, without a trace, whatever %s marked "
                                         "with MADV_DONTDUMP",
                                         adviser)
                       : NULL;
    const struct core_mapping *mappings = (const struct core_mapping *)core->mappings->data;
    const struct core_module *loaded = (const struct core_module *)modules->data;
    guint next = 0, next_module = 0;
    FOR_EACH_IN (const struct core_segment, segment, core->segments) {
        while (next < core->mappings->len && mappings[next].end <= segment->start)
            next++;
        while (next_module < modules->len && loaded[next_module].end <= segment->start)
            next_module++;
        bool is_file = next < core->mappings->len && mappings[next].start <= segment->start;
        bool is_modules = next_module < modules->len && loaded[next_module].start <= segment->start;
        if (!(segment->flags & PF_W) || segment->dumped == segment->end - segment->start ||
            (is_file ? is_modules || !strcmp(mappings[next].path, SHARED_MEMORY_PATH) : !adviser))
            continue;
        return g_strdup_printf("the core file leaves out %s of writable memory at 0x%" PRIx64,
                               SIZE_TEXT(segment->end - segment->start), segment->start);
    }
    return NULL;
}

char *core_doubt(const struct core_file *core, const GArray *modules)
{
    if (core->whole_size > core->size)
        return g_strdup("the core file is cut off");
    if (core->is_damaged)
        return g_strdup("the core file is damaged");
    return doubt_of_modules(modules)
               ?: doubt_of_threads(core, modules)
               ?: doubt_of_omissions(core, modules);
}
