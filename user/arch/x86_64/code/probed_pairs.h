/* The functions on which the uprobe engine times its probes. */
#pragma once

/* In each pair, the kernel emulates the first's entry and steps the second's. */
#define DEFINE_PROBED_PAIRS(name, count)                                     \
    __asm__(".pushsection .text\n.balign 16\n" #name ":\n.rept " #count "\n" \
            "push %rbx; pop %rbx; mov %rdi, %rax; ret; .balign 16\n"         \
            "mov %rdi, %rax; push %rbx; pop %rbx; ret; .balign 16\n.endr\n.popsection")
#define FUNCTION_SIZE 16
#define ENTRY_OFFSET 0
#define RETURN_OFFSET 5
