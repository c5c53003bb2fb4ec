#include "target/library/torch_npu.h"

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char hook_path[PATH_MAX];
static bool is_reporting;

void torch_npu_is_reporting(void)
{
    __atomic_store_n(&is_reporting, true, __ATOMIC_RELAXED);
}

static char *getenv_with_hook(const char *name)
{
    return !__atomic_load_n(&is_reporting, __ATOMIC_RELAXED) && !strcmp(name, "LD_PRELOAD")
               ? hook_path
               : getenv(name);
}

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *library, unsigned type)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == type)
            return &library->dlpi_phdr[i];
    return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *library, int tag)
{
    const ElfW(Dyn) *entry =
        (void *)(library->dlpi_addr + find_segment(library, PT_DYNAMIC)->p_vaddr);
    while (entry->d_tag && entry->d_tag != tag)
        entry++;
    return entry->d_tag ? entry->d_un.d_val : 0;
}

/* glibc relocates these entries in place, and other loaders do not. */
static const void *dynamic_table(const struct dl_phdr_info *library, int tag)
{
    uintptr_t address = dynamic_value(library, tag);
    return (void *)(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

static void redirect(const struct dl_phdr_info *library, uintptr_t slot)
{
    const ElfW(Phdr) *relro = find_segment(library, PT_GNU_RELRO);
    uintptr_t page_mask = -(uintptr_t)getpagesize(), page = slot & page_mask;
    uintptr_t start = relro ? library->dlpi_addr + relro->p_vaddr : 0;
    bool is_read_only = relro && slot >= start && page < ((start + relro->p_memsz) & page_mask);
    if (mprotect((void *)page, 1, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n((uintptr_t *)slot, (uintptr_t)getenv_with_hook, __ATOMIC_RELEASE);
    if (is_read_only)
        mprotect((void *)page, 1, PROT_READ);
}

static void redirect_getenv(const struct dl_phdr_info *library, int table_tag, int size_tag)
{
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_table(library, table_tag);
    size_t count = dynamic_value(library, size_tag) / sizeof *relocations;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, "getenv"))
            redirect(library, library->dlpi_addr + relocations[i].r_offset);
}

static int visit(struct dl_phdr_info *library, __attribute__((unused)) size_t size,
                 __attribute__((unused)) void *unused)
{
    if (!strstr(library->dlpi_name, "/libtorch_npu.so"))
        return 0;
    redirect_getenv(library, DT_JMPREL, DT_PLTRELSZ);
    redirect_getenv(library, DT_RELA, DT_RELASZ);
    return 1;
}

void memtrace_enable_torch_npu(const char *hook)
{
    /* A marker before the first tensor would see the hook, and switch the user's profiler off. */
    const char *preloaded = getenv("LD_PRELOAD");
    if (preloaded && strstr(preloaded, "libmspti.so"))
        return;
    snprintf(hook_path, sizeof hook_path, "%s", hook);
    dl_iterate_phdr(visit, NULL);
}
