#include "code/known_stubs.h"

#include <gelf.h>
#include <string.h>

#include "binary/elf_layout.h"

#define GO_SWITCH "\x84\x04\x40\xf9\x84\x00\x02\xcb\xe4\x07\x00\xf9\x20\x00\x3f\xd6"
#define MOV_X0_X19 "\xe0\x03\x13\xaa"

const struct known_stub KNOWN_STUBS[] = {
    /* In the vDSO and in musl: mov x8, #SYS_rt_sigreturn; svc #0 */
    {CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), 1, RULE_SIGNAL},
    /* The child in musl's clone: ldp x1, x0, [sp], #16; blr x1 */
    {CODE("\xe1\x03\xc1\xa8\x20\x00\x3f\xd6"), 0, RULE_OUTERMOST},
    {NULL, 0, 0, 0},
};

/* glibc's __startcontext: mov x0, x19; cbnz x0, __setcontext; b exit */
bool code_is_context_start(const uint8_t *code, size_t size)
{
    const uint8_t *move = memmem(code, MIN(size, 12), CODE(MOV_X0_X19));
    return move && code + size - move >= 12 && move[7] == 0xb5 && !(move[4] & 0x1f);
}

/* Most linkers give the PLT no entry. All of it but its first 32 bytes leaves sp alone. */
static void add_plt(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs)
{
    GElf_Shdr plt;
    if (!gelf_getshdr(elf_section_named(file, ".plt"), &plt) ||
        plt.sh_addr - segment->p_vaddr >= segment->p_filesz)
        return;
    uint64_t resolver = elf_file_dynamic(file, DT_JMPREL) ? 32 : 0;
    struct unwind_stub stub = {plt.sh_addr + resolver, plt.sh_addr + plt.sh_size,
                               rule_make(RULE_SP, 0, 0, 0)};
    if (stub.start < stub.end)
        g_array_append_val(stubs, stub);
}

/* In runtime.asmcgocall: ldr x4, [x4, #8]; sub x4, x4, x2; str x4, [sp, #8]; blr x1 */
static void add_go_switch(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs)
{
    struct cursor code = elf_file_cursor(file, segment->p_vaddr);
    const uint8_t *at = memmem(code.next, cursor_left(&code), CODE(GO_SWITCH));
    uint64_t start = at ? segment->p_vaddr + (at - code.next) : 0;
    struct unwind_stub stub = {start, start + sizeof GO_SWITCH - 1, RULE_OTHER_STACK};
    if (at)
        g_array_append_val(stubs, stub);
}

void known_stubs_add_others(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs)
{
    if (stubs->len < MAX_STUBS)
        add_plt(file, segment, stubs);
    if (stubs->len < MAX_STUBS && elf_file_is_go(file))
        add_go_switch(file, segment, stubs);
}
