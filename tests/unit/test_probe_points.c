#include "code/probe_points.h"
#include "tests/unit/binaries.h"
#include "tests/unit/suite.h"

/* `f` is the function under test, `g` another in the file, and `h` an import. */
static struct elf_file *assemble(const char *body)
{
    g_autofree char *source =
        g_strdup_printf(".globl f; .type f,@function; .type g,@function\n"
                        "f: .cfi_startproc; %s; .cfi_endproc; .size f,.-f\n"
                        "g: .cfi_startproc; xor %%eax,%%eax; ret; .cfi_endproc; .size g,.-g\n"
                        ".section .note.GNU-stack\n",
                        body);
    binaries_write("a.s", source);
    binaries_run("gcc -shared -nostdlib -o a.so a.s", NULL);
    return binaries_open("a.so");
}

#define SWITCH                                                                 \
    "lea 9f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax; " \
    ".section .rodata; 9: .long 1f-9b, 2f-9b; .text; "

static const struct {
    const char *body;
    unsigned entry_offset, exit_count, import_count;
    bool is_complete;
} functions[] = {
    {"push %rbx; pop %rbx; ret", 0, 1, 0, true},
    {"endbr64; test %rdi,%rdi; je 1f; ret; 1: ret", 7, 2, 0, true},
    {"mov %rdi,%rsi; jmp g", 3, 1, 0, true},
    {"inc %edi; jmp g", 0, 1, 0, true},
    {"sub $8,%rsp; call g; add $8,%rsp; ret", 0, 1, 0, true},
    {"xor %eax,%eax; 1: inc %eax; jne 1b; ret", 0, 1, 0, true},
    {"test %edi,%edi; je h@PLT; jmp *h@GOTPCREL(%rip)", 2, 0, 1, true},
    {"jmp 1f; .byte 0xc3; 1: mov $0xc3,%al; ret", 0, 1, 0, true},
    {"jmp *%rsi", 0, 0, 0, false},
    {SWITCH "1: ret; 2: jmp g", 0, 2, 0, true},
    {SWITCH "1: ret; .byte 0xc3, 0x06; 2: ret", 0, 0, 0, false},
    {SWITCH "1: ret; .cfi_endproc; .cfi_startproc; 2: ret", 0, 2, 0, true},
    {"test %edi,%edi; je 1f; vaddps {rn-sae},%zmm0,%zmm1,%zmm2; ret; 1: ret", 0, 1, 0, false},
    {".cfi_lsda 0x1b, g; call g; ret; xor %eax,%eax; ret", 0, 2, 0, true},
};

struct exits {
    unsigned count, import_count;
    bool is_complete;
};

static struct exits exits_of(struct elf_file *file, const char *name)
{
    g_autoptr(GArray) exits = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GPtrArray) imports = g_ptr_array_new();
    bool is_complete =
        function_exits(file, binaries_function(file, name).address, 0, exits, imports);
    size_t available;
    for (unsigned i = 0; i < exits->len; i++)
        ck_assert_uint_eq(*elf_file_bytes(file, g_array_index(exits, uint64_t, i), &available),
                          0xc3);
    return (struct exits){exits->len, imports->len, is_complete};
}

START_TEST(entries_and_exits)
{
    OWNED(elf_file) *file = assemble(functions[_i].body);
    struct elf_function f = binaries_function(file, "f");
    ck_assert_uint_eq(function_entry_point(file, f.address, f.size, 1) - f.address,
                      functions[_i].entry_offset);
    struct exits exits = exits_of(file, "f");
    ck_assert_uint_eq(exits.count, functions[_i].exit_count);
    ck_assert_uint_eq(exits.import_count, functions[_i].import_count);
    ck_assert_int_eq(exits.is_complete, functions[_i].is_complete);
}
END_TEST

START_TEST(thunks)
{
    struct thunk thunk;
    OWNED(elf_file) *local = assemble("endbr64; jmp g");
    ck_assert(function_is_thunk(local, binaries_function(local, "f").address, &thunk));
    ck_assert(!thunk.import && thunk.target == binaries_function(local, "g").address);
    OWNED(elf_file) *imported = assemble("jmp h@PLT");
    ck_assert(function_is_thunk(imported, binaries_function(imported, "f").address, &thunk));
    ck_assert_str_eq(thunk.import, "h");
    OWNED(elf_file) *loop = assemble("jmp 2f; 1: dec %edi; 2: test %edi,%edi; jne 1b; ret");
    ck_assert(!function_is_thunk(loop, binaries_function(loop, "f").address, &thunk));
}
END_TEST

START_TEST(glibc_free_is_probed_on_its_branch)
{
    OWNED(elf_file) *libc = binaries_open(SYSTEM_LIBRARY("libc.so.6"));
    struct elf_function function = binaries_function(libc, "free");
    size_t available;
    uint64_t point = function_entry_point(libc, function.address, function.size, 1);
    const uint8_t *code = elf_file_bytes(libc, point, &available);
    ck_assert(code[0] == 0x74 || (code[0] == 0x0f && code[1] == 0x84));
}
END_TEST

static const char *const allocators[] = {
    SYSTEM_LIBRARY("libstdc++.so.6"), SYSTEM_LIBRARY("libjemalloc.so.2"),
    SYSTEM_LIBRARY("libtcmalloc_minimal.so.4"), SYSTEM_LIBRARY("libmimalloc.so")};

START_TEST(every_exit_of_operator_new_is_found)
{
    static const char *const operators[] = {"_Znwm", "_Znam", "_ZnwmSt11align_val_t",
                                            "_ZnamSt11align_val_t", "_ZnwmRKSt9nothrow_t"};
    OWNED(elf_file) *file = binaries_open(allocators[_i]);
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        struct exits exits = exits_of(file, operators[i]);
        ck_assert_msg(exits.is_complete && exits.count, "%s of %s", operators[i], allocators[_i]);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_loop_test(tests, entries_and_exits, 0, G_N_ELEMENTS(functions));
    tcase_add_test(tests, thunks);
    tcase_add_test(tests, glibc_free_is_probed_on_its_branch);
    tcase_add_loop_test(tests, every_exit_of_operator_new_is_found, 0, G_N_ELEMENTS(allocators));
}
