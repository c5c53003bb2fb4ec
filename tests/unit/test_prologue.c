#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "code/landing.h"
#include "code/prologue.h"
#include "machine/constants.h"
#include "tests/unit/binaries.h"
#include "tests/unit/suite.h"

typedef long function(long);

/* `f` is the function under test, `g` doubles its argument, and `room` is a page for moved code. */
static struct elf_file *assemble(const char *before, const char *body)
{
    g_autofree char *source = g_strdup_printf(
        ".globl f, room; .type f,@function; .type g,@function; .p2align 12; %s\n"
        "f: .cfi_startproc; %s; .cfi_endproc; .size f,.-f\n"
        "g: .cfi_startproc; lea (%%rdi,%%rdi),%%rax; ret; .cfi_endproc; .size g,.-g\n"
        ".p2align 12; room: .fill 4096,1,0xcc\n"
        ".data; number: .quad 40; pointer: .quad g\n"
        ".section .note.GNU-stack\n",
        before, body);
    binaries_write("a.s", source);
    binaries_run("gcc -shared -nostdlib -Wl,--eh-frame-hdr -o a.so a.s", NULL);
    return binaries_open("a.so");
}

static struct prologue *prologue_of(struct elf_file *file, const char *name, GError **error)
{
    struct elf_function found = binaries_function(file, name);
    return prologue_new(file, found.address, found.size, error);
}

static void write_code(uint8_t *to, const void *code, size_t size)
{
    uint8_t *page = to - (uintptr_t)to % PAGE_BYTES;
    ck_assert_int_eq(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE), 0);
    memcpy(to, code, size);
    ck_assert_int_eq(mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC), 0);
}

static const struct {
    const char *body;
    unsigned size;
    unsigned starts; /* a bit for each offset at which an instruction begins */
    long of_zero, of_seven;
} movable[] = {
    {"push %rbx; mov %rdi,%rbx; lea 1(%rbx),%rax; pop %rbx; ret", 8, 0x13, 1, 8},
    {"endbr64; mov %rdi,%rax; ret", 7, 0x11, 0, 7},
    {"mov number(%rip),%rax; add %rdi,%rax; ret", 7, 0x01, 40, 47},
    /* The displacement is not the end of this instruction. */
    {"imul $3,number(%rip),%rax; add %rdi,%rax; ret", 8, 0x01, 120, 127},
    {"test %rdi,%rdi; je 1f; mov $2,%eax; ret; 1: mov $3,%eax; ret", 5, 0x09, 3, 2},
    {"test %edi,%edi; {disp32} jne g; mov $3,%eax; ret", 8, 0x05, 3, 14},
    {"inc %rdi; jmp g", 5, 0x09, 2, 16},
    {"jmp *pointer(%rip)", 6, 0x01, 0, 14},
    {"push %rax; call g; pop %rcx; inc %rax; ret", 6, 0x03, 1, 15},
    {"push %rax; call *pointer(%rip); pop %rcx; inc %rax; ret", 7, 0x03, 1, 15},
    /* The callee finds the return address that it would have found. */
    {"call 2f; 1: ret; 2: lea 1b(%rip),%rax; sub (%rsp),%rax; add %rdi,%rax; ret", 5, 0x01, 0, 7},
    {"mov %edi,%eax; ret; nop; int3", 3, 0x05, 0, 7},
};

START_TEST(moved_code_computes_the_same)
{
    OWNED(elf_file) *file = assemble("", movable[_i].body);
    g_autoptr(GError) error = NULL;
    struct prologue *prologue = prologue_of(file, "f", &error);
    ck_assert_msg(prologue, "%s", error->message);
    ck_assert_uint_eq(prologue->size, movable[_i].size);

    void *library = dlopen("./a.so", RTLD_NOW);
    ck_assert_ptr_nonnull(library);
    uint8_t *original = dlsym(library, "f"), *room = dlsym(library, "room");
    ck_assert_int_eq(((function *)original)(0), movable[_i].of_zero);
    ck_assert_int_eq(((function *)original)(7), movable[_i].of_seven);

    /* After a nop, as the code of other hooks may come first. */
    g_autoptr(GByteArray) code = g_byte_array_append(g_byte_array_new(), (uint8_t[]){0x90}, 1);
    uint64_t moved[JUMP_SIZE];
    prologue_emit(prologue, (uint64_t)original - prologue->address, code, (uint64_t)room, moved);
    ck_assert_uint_eq(moved[0], (uint64_t)room + 1);
    for (unsigned i = 0; i < JUMP_SIZE; i++)
        ck_assert_uint_eq(moved[i] != 0, movable[_i].starts >> i & 1);
    write_code(room, code->data, code->len);

    uint8_t jump[JUMP_SIZE];
    jump_encode(jump, (uint64_t)original, (uint64_t)room);
    ck_assert_uint_eq(jump_target(jump, (uint64_t)original), (uint64_t)room);
    write_code(original, jump, JUMP_SIZE);
    ck_assert_int_eq(((function *)original)(0), movable[_i].of_zero);
    ck_assert_int_eq(((function *)original)(7), movable[_i].of_seven);
    prologue_free(prologue);
    dlclose(library);
}
END_TEST

static const struct {
    const char *before, *body, *reason;
} refused[] = {
    {"", "xor %eax,%eax; ret", "shorter than a jump"},
    {"", "ret; endbr64; ret", "shorter than a jump"},
    {"", "xor %eax,%eax; 1: inc %eax; cmp %edi,%eax; jne 1b; ret", "jumps back"},
    {"", "xor %eax,%eax; syscall; nop; ret", "cannot be moved"},
    {"", "jrcxz 1f; mov $1,%eax; 1: ret", "cannot be moved"},
    {"", "call *%rdi; mov $1,%eax; ret", "indirect call"},
    {"", "mov %rsi,%rax; call *8(%rdi); ret", "indirect call"},
    {"", "nop; .byte 0x06; mov $1,%eax; ret", "unknown instruction"},
    {".fill 4092,1,0xcc", "mov $1,%eax; ret", "end of a page"},
};

START_TEST(unsafe_starts_are_refused)
{
    OWNED(elf_file) *file = assemble(refused[_i].before, refused[_i].body);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(prologue_of(file, "f", &error));
    ck_assert_msg(strstr(error->message, refused[_i].reason), "%s", error->message);
}
END_TEST

static const char *const allocators[] = {
    SYSTEM_LIBRARY("libc.so.6"), MUSL, SYSTEM_LIBRARY("libjemalloc.so.2"),
    SYSTEM_LIBRARY("libtcmalloc_minimal.so.4"), SYSTEM_LIBRARY("libmimalloc.so")};

START_TEST(real_allocators_can_be_hooked)
{
    static const char *const names[] = {"malloc", "calloc",         "realloc",
                                        "free",   "posix_memalign", "aligned_alloc"};
    OWNED(elf_file) *file = binaries_open(allocators[_i]);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;
        struct prologue *prologue = prologue_of(file, names[i], &error);
        ck_assert_msg(prologue, "%s of %s: %s", names[i], allocators[_i], error->message);
        prologue_free(prologue);
    }
}
END_TEST

/* A frame of 48 bytes: the return address, r12, rbx and 24 of its own. */
#define FRAME                                                     \
    "push %r12; .cfi_adjust_cfa_offset 8; .cfi_offset %r12,-16; " \
    "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx,-24; " \
    "sub $24,%rsp; .cfi_adjust_cfa_offset 24; "
#define UP_TO_32 ".org f+32,0x90; "

static const struct {
    const char *body;
    uint32_t room;
    unsigned offset; /* 0 where there is none */
    uint8_t called;
    uint32_t slot;
} landings[] = {
    {FRAME UP_TO_32 "call *%rbx; ud2", 0, 32, 3, 24},
    {FRAME UP_TO_32 "call *%r12; ud2", 24, 32, 12, 16},
    {FRAME UP_TO_32 "mov $0xd3ff,%eax; ud2", 0, 33, 3, 24}, /* inside another instruction */
    {FRAME UP_TO_32 "call *%rbx; ud2", 32, 0, 0, 0},        /* arguments would cover rbx */
    {FRAME UP_TO_32 "call *%rbp; ud2", 0, 0, 0, 0},         /* no unwinder would restore it */
    {FRAME UP_TO_32 "call *%rax; ud2", 0, 0, 0, 0},
    {FRAME "call *%rbx; " UP_TO_32 "ud2", 0, 0, 0, 0}, /* a hook may replace it */
    {FRAME ".cfi_lsda 0x1b,g; " UP_TO_32 "call *%rbx; ud2", 0, 0, 0, 0},
    {FRAME "push %rax; .cfi_adjust_cfa_offset 8; " UP_TO_32 "call *%rbx; ud2", 0, 0, 0, 0},
    {FRAME ".cfi_def_cfa_register %rbp; " UP_TO_32 "call *%rbx; ud2", 0, 0, 0, 0},
};

START_TEST(landings_suit_an_unwinder)
{
    OWNED(elf_file) *file = assemble("", landings[_i].body);
    struct landing landing;
    ck_assert_int_eq(landing_find(file, landings[_i].room, &landing), landings[_i].offset != 0);
    if (!landings[_i].offset)
        return;
    ck_assert_uint_eq(landing.address - binaries_function(file, "f").address, landings[_i].offset);
    ck_assert_uint_eq(landing.frame_size, 48);
    ck_assert_uint_eq(landing.saved[0].number, landings[_i].called);
    ck_assert_uint_eq(landing.saved[0].slot, landings[_i].slot);
    for (int i = 1; i < CALLEE_SAVED; i++) {
        uint8_t number = landing.saved[i].number;
        ck_assert_uint_eq(landing.saved[i].slot, number == 3 ? 24 : number == 12 ? 16 : 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_loop_test(tests, moved_code_computes_the_same, 0, G_N_ELEMENTS(movable));
    tcase_add_loop_test(tests, unsafe_starts_are_refused, 0, G_N_ELEMENTS(refused));
    tcase_add_loop_test(tests, real_allocators_can_be_hooked, 0, G_N_ELEMENTS(allocators));
    tcase_add_loop_test(tests, landings_suit_an_unwinder, 0, G_N_ELEMENTS(landings));
}
