#include "code/known_stubs.h"

#include <string.h>

#include "binary/elf_layout.h"

/* In runtime.asmcgocall, from where it saves the depth of Go's stack to past its call of C. */
#define GO_SWITCH_BYTES 32

const struct known_stub KNOWN_STUBS[] = {
    /* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
    {CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 1, RULE_SIGNAL},
    {CODE("\xb8\x0f\0\0\0\x0f\x05"), 1, RULE_SIGNAL},
    /* The child in musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9 */
    {CODE("\x31\xed\x5f\x41\xff\xd1"), 0, RULE_OUTERMOST},
    {NULL, 0, 0, 0},
};

/* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
bool code_is_context_start(const uint8_t *code, size_t size)
{
    return memmem(code, size, CODE("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"));
}

/* mov 8(%rdi), %rdi; sub %rdx, %rdi; then a store of %rdi on the new stack */
static void add_go_switch(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs)
{
    struct cursor code = elf_file_cursor(file, segment->p_vaddr);
    for (const uint8_t *at = code.next;
         stubs->len < MAX_STUBS &&
         (at = memmem(at, code.end - at, CODE("\x48\x8b\x7f\x08\x48\x29\xd7\x48\x89")));
         at++) {
        uint64_t start = segment->p_vaddr + (at - code.next);
        /* Compiled code may have the same instructions, but does not align its stack before. */
        size_t before = MIN(at - code.next, GO_SWITCH_BYTES);
        if (memmem(at - before, before, CODE("\x48\x83\xe4\xf0")))
            g_array_append_vals(
                stubs, &(struct unwind_stub){start, start + GO_SWITCH_BYTES, RULE_OTHER_STACK}, 1);
    }
}

void known_stubs_add_others(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs)
{
    if (elf_file_is_go(file))
        add_go_switch(file, segment, stubs);
}
