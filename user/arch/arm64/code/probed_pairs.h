/* The functions on which the uprobe engine times its probes. */
#pragma once

/* In each pair, the kernel emulates the first's entry and steps the second's. `hint 34` is bti c.
 */
#define DEFINE_PROBED_PAIRS(name, count)                                     \
    __asm__(".pushsection .text\n.balign 16\n" #name ":\n.rept " #count "\n" \
            "hint 34; adr x9, .; ret; .balign 16\n"                          \
            "hint 34; mov x9, x0; ret; .balign 16\n.endr\n.popsection")
#define FUNCTION_SIZE 16
#define ENTRY_OFFSET 4
#define RETURN_OFFSET 8
