/* Builds arm64 libraries for tests, with the compiler in $TEST_CC. */
#pragma once

#include "tests/unit/binaries.h"

#define ARM64_LIBRARY(name) "/usr/lib/aarch64-linux-gnu/" name

/* `f` is the function under test, `g` another in the file, and `h` an import. */
static inline struct elf_file *assemble(const char *body, const char *flags)
{
    g_autofree char *source =
        g_strdup_printf(".arch armv8.8-a+sve; .globl f; .type f,@function; .type g,@function\n"
                        "f: .cfi_startproc; %s; .cfi_endproc; .size f,.-f\n"
                        "g: .cfi_startproc; mov x0,0; ret; .cfi_endproc; .size g,.-g\n",
                        body);
    binaries_write("a.s", source);
    binaries_run("$TEST_CC -shared -nostdlib $1 -o a.so a.s 2>errors || { cat errors; false; }",
                 flags);
    return binaries_open("a.so");
}
