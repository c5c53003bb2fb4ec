#include "code/branches.h"
#include "code/decoder.h"
#include "code/thread_descriptor.h"
#include "tests/unit/arm64/assemble.h"
#include "tests/unit/suite.h"

#include <pthread.h>

#define X(number) (1U << (number))
#define SP X(31)
#define ALL UINT32_MAX

enum under_uprobe {
    STEPPED,
    EMULATED,
    REFUSED
};

/* A distance is that of the target or the memory from the instruction. */
static const struct {
    const char *text;
    enum flow flow;
    int64_t distance;
    uint32_t written;
    enum under_uprobe under_uprobe;
} instructions[] = {
    {"b .-0x8000000", FLOW_JUMP, -0x8000000, 0, EMULATED},
    {"bl .+0x7fffffc", FLOW_CALL, 0x7fffffc, ALL, EMULATED},
    {"b.ne .-0x100000", FLOW_BRANCH, -0x100000, 0, EMULATED},
    {"bc.eq .+8", FLOW_BRANCH, 8, 0, REFUSED},
    {"cbnz w3, .+0xffffc", FLOW_BRANCH, 0xffffc, 0, EMULATED},
    {"tbz x1, 63, .-0x8000", FLOW_BRANCH, -0x8000, 0, EMULATED},
    {"br x17", FLOW_JUMP_INDIRECT, 0, 0, EMULATED},
    {"braa x1, x2", FLOW_JUMP_INDIRECT, 0, 0, REFUSED},
    {"blr x1", FLOW_CALL, 0, ALL, EMULATED},
    {"blraaz x1", FLOW_CALL, 0, ALL, REFUSED},
    {"ret", FLOW_RETURN, 0, 0, EMULATED},
    {"retaa", FLOW_RETURN, 0, 0, REFUSED},
    {"brk 1000", FLOW_TRAP, 0, ALL, REFUSED},
    {"udf 0", FLOW_TRAP, 0, ALL, REFUSED},
    {"svc 0", FLOW_NEXT, 0, ALL, REFUSED},
    {"bti c", FLOW_NEXT, 0, 0, STEPPED},
    {"paciasp", FLOW_NEXT, 0, X(30), STEPPED},
    {"autibsp", FLOW_NEXT, 0, X(30), REFUSED},
    {"autia1716", FLOW_NEXT, 0, X(17), REFUSED},
    {"dmb ish", FLOW_NEXT, 0, 0, STEPPED},
    {"mrs x2, tpidr_el0", FLOW_NEXT, 0, X(2), STEPPED},
    {"adr x5, .-3", FLOW_NEXT, -3, X(5), EMULATED},
    {"ldr x4, .+16", FLOW_NEXT, 16, X(4), REFUSED},
    {"ldr q0, .-16", FLOW_NEXT, -16, 0, REFUSED},
    {"sub sp, sp, 32", FLOW_NEXT, 0, SP, STEPPED},
    {"sub sp, sp, x12", FLOW_NEXT, 0, SP, STEPPED},
    {"and sp, x9, -64", FLOW_NEXT, 0, SP, STEPPED},
    {"cmp x0, 1", FLOW_NEXT, 0, 0, STEPPED},
    {"tst x0, 1", FLOW_NEXT, 0, 0, STEPPED},
    {"ccmp x0, x1, 4, ne", FLOW_NEXT, 0, 0, STEPPED},
    {"mov x8, x1", FLOW_NEXT, 0, X(8), STEPPED},
    {"umulh x2, x0, x1", FLOW_NEXT, 0, X(2), STEPPED},
    {"stp x29, x30, [sp, -32]!", FLOW_NEXT, 0, SP, STEPPED},
    {"stp x19, x20, [sp, 16]", FLOW_NEXT, 0, 0, STEPPED},
    {"ldp x1, x2, [x3], 16", FLOW_NEXT, 0, X(1) | X(2) | X(3), STEPPED},
    {"ldr x1, [x0, 8]", FLOW_NEXT, 0, X(1), STEPPED},
    {"ldrsw x1, [x0, x2, lsl 2]", FLOW_NEXT, 0, X(1), STEPPED},
    {"ldur x1, [x0, -8]", FLOW_NEXT, 0, X(1), STEPPED},
    {"str x1, [x0], 8", FLOW_NEXT, 0, X(0), STEPPED},
    {"ldaxr x1, [x0]", FLOW_NEXT, 0, ALL, REFUSED},
    {"ldadd x1, x2, [x0]", FLOW_NEXT, 0, ALL, STEPPED},
    {"addvl sp, sp, -1", FLOW_NEXT, 0, ALL, STEPPED},
};

START_TEST(instructions_agree_with_the_assembler)
{
    g_autoptr(GString) body = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++)
        g_string_append_printf(body, "%s; ", instructions[i].text);
    OWNED(elf_file) *file = assemble(body->str, "");
    uint64_t at = binaries_function(file, "f").address;
    for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++, at += INSTRUCTION_BYTES) {
        struct instruction got;
        ck_assert(instruction_decode(file, at, &got));
        uint64_t named = got.target ?: got.memory;
        ck_assert_msg(got.flow == instructions[i].flow && got.written == instructions[i].written &&
                          (named ? (int64_t)(named - at) : 0) == instructions[i].distance &&
                          got.is_emulated == (instructions[i].under_uprobe == EMULATED) &&
                          got.refuses_uprobe == (instructions[i].under_uprobe == REFUSED) &&
                          code_ends_in_call(got.bytes) == (got.flow == FLOW_CALL),
                      "%s", instructions[i].text);
    }
}
END_TEST

START_TEST(adrp_counts_in_pages_of_4_kib)
{
    struct instruction adrp;
    instruction_from_word(0xf0ffffe0, 0x12344, &adrp); /* adrp x0, .-0x1000 */
    ck_assert_uint_eq(adrp.memory, 0x11000);
}
END_TEST

START_TEST(the_search_finds_calls_and_jumps)
{
    OWNED(elf_file) *file = assemble("nop; bl g; adr x0, g; cbz x0, g; blr x0; b g", "");
    struct elf_function f = binaries_function(file, "f");
    struct branch_search search = branch_search_begin(file, f.address, f.size);
    unsigned calls = 0, jumps = 0;
    for (struct branch branch; branch_search_next(&search, &branch);) {
        ck_assert_uint_eq(branch.target, binaries_function(file, "g").address);
        ++*(branch.is_call ? &calls : &jumps);
    }
    ck_assert(calls == 1 && jumps == 2);
}
END_TEST

START_TEST(the_thread_descriptor_is_found)
{
    OWNED(elf_file) *libc = binaries_open(ARM64_LIBRARY("libc.so.6"));
    uint64_t self = (uint64_t)__builtin_thread_pointer() - thread_descriptor_distance(libc);
    ck_assert_uint_eq(self, pthread_self());
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_test(tests, instructions_agree_with_the_assembler);
    tcase_add_test(tests, adrp_counts_in_pages_of_4_kib);
    tcase_add_test(tests, the_search_finds_calls_and_jumps);
    tcase_add_test(tests, the_thread_descriptor_is_found);
}
