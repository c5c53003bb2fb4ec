/* Each processor's part of stubs.c: what its hand-written code looks like. */
#pragma once

#include <elf.h>

#include "code/stubs.h"

#define MAX_STUBS 64
#define CODE(bytes) bytes, sizeof(bytes) - 1

struct known_stub {
    const char *code;
    size_t size;
    unsigned bytes_before; /* a walker looks up the byte before a return address */
    enum rule_kind kind;
};

/* Code that is looked for between the entries of .eh_frame. The list ends with a NULL `code`. */
extern const struct known_stub KNOWN_STUBS[];

/* Whether this short function is the one whose first byte makecontext gives as return address. */
bool code_is_context_start(const uint8_t *code, size_t size);
/* Appends the stubs of an executable segment that need a search of their own. */
void known_stubs_add_others(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs);
