/* Embeds a file from the source or build tree as NAME_start[] to NAME_end[]. They are hidden, as
 * arm64's linker gives local symbols of one section the same GOT slot. */
#pragma once

#define EMBED_FILE(name, path)                                                                 \
    __asm__(".pushsection .rodata\n.balign 16\n" #name "_start:\n.incbin \"" path "\"\n" #name \
            "_end:\n.byte 0\n.popsection");                                                    \
    extern __attribute__((visibility("hidden"))) const char name##_start[], name##_end[]
