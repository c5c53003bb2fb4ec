/* Whether a function is probed: its code then differs from that in its file. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include "truth.h"

/* As far as a uprobe is moved from the entry. */
#define PROBED_BYTES 64

/* Says nothing of a function that the library lacks. */
static inline void say_if_probed(void *handle, const char *name)
{
    const char *code = dlsym(handle, name);
    Dl_info library;
    if (!code || !dladdr(code, &library))
        return;
    const Elf64_Ehdr *header = library.dli_fbase;
    const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
    size_t address = code - (const char *)header;
    char stored[PROBED_BYTES];
    int file = open(library.dli_fname, O_RDONLY);
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || address - segment->p_vaddr >= segment->p_filesz)
            continue;
        off_t offset = address - segment->p_vaddr + segment->p_offset;
        MUST(pread(file, stored, sizeof stored, offset) == sizeof stored);
        say("%s %d\n", name, memcmp(code, stored, sizeof stored) != 0);
    }
    close(file);
}
