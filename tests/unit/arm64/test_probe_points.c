#include "code/probe_points.h"
#include "tests/unit/arm64/assemble.h"
#include "tests/unit/suite.h"

#define NO_ENTRY (-1)
#define SWITCH "adr x2, 1f; add x2, x2, w1, sxtb 2; br x2; "

static const struct {
    const char *body;
    int entry_offset;
    unsigned exit_count, import_count;
    bool is_complete;
} functions[] = {
    {"stp x29,x30,[sp,-16]!; bl g; ldp x29,x30,[sp],16; ret", 0, 1, 0, true},
    {"bti c; cmp x0,1; b.eq 1f; ret; 1: ret", 8, 2, 0, true},
    {"add x0,x0,1; b g", 0, 1, 0, true},
    /* A uretprobe must change the link register before anything signs or copies it. */
    {"paciasp; adrp x9,g; autiasp; ret", 0, 1, 0, true},
    {"mov x15,x30; bl g; ret x15", 0, 1, 0, true},
    {"paciasp; retaa", 0, 0, 0, false},
    {"ldr x9,1f; add x0,x0,x9; ret; 1: .word 0xd65f03c0, 0", 4, 1, 0, true},
    {"ldr x0,1f; ret; 1: .quad 0", NO_ENTRY, 1, 0, true},
    {"mov x9,0; 1: add x9,x9,1; cbnz x9,1b; ret", 0, 1, 0, true},
    {"cbz x0,g; b h", 0, 1, 1, true},
    {"add x0,x0,1; adrp x1,:got:h; ldr x1,[x1,:got_lo12:h]; mov x16,x1; br x16", 0, 0, 1, true},
    {"adrp x16,g; add x16,x16,:lo12:g; br x16", 0, 1, 0, true},
    {"ldr x1,[x0]; br x1", 4, 0, 0, false},
    {SWITCH "1: ret; b g", 0, 2, 0, true},
    {".cfi_lsda 0x1b, g; bl g; ret; mov x0,0; ret", 0, 2, 0, true},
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
    return (struct exits){exits->len, imports->len, is_complete};
}

START_TEST(entries_and_exits)
{
    OWNED(elf_file) *file = assemble(functions[_i].body, "");
    struct elf_function f = binaries_function(file, "f");
    uint64_t point = function_entry_point(file, f.address, f.size, 1);
    ck_assert_int_eq(point ? (int)(point - f.address) : NO_ENTRY, functions[_i].entry_offset);
    struct exits exits = exits_of(file, "f");
    ck_assert_uint_eq(exits.count, functions[_i].exit_count);
    ck_assert_uint_eq(exits.import_count, functions[_i].import_count);
    ck_assert_int_eq(exits.is_complete, functions[_i].is_complete);
}
END_TEST

static const char *const plt_forms[] = {"", "-Wl,-z,pac-plt", "-Wl,-z,force-bti,-z,pac-plt"};

START_TEST(thunks_lead_through_each_form_of_plt)
{
    struct thunk thunk;
    OWNED(elf_file) *file = assemble("bti c; b h", plt_forms[_i]);
    ck_assert(function_is_thunk(file, binaries_function(file, "f").address, &thunk));
    ck_assert_pstr_eq(thunk.import, "h");
}
END_TEST

START_TEST(a_function_that_sets_an_argument_is_no_thunk)
{
    struct thunk thunk;
    OWNED(elf_file) *file =
        assemble("mov x0,1; adrp x16,:got:h; ldr x16,[x16,:got_lo12:h]; br x16", "");
    ck_assert(!function_is_thunk(file, binaries_function(file, "f").address, &thunk));
}
END_TEST

static const char *const allocators[] = {
    ARM64_LIBRARY("libstdc++.so.6"), ARM64_LIBRARY("libjemalloc.so.2"),
    ARM64_LIBRARY("libtcmalloc_minimal.so.4"), ARM64_LIBRARY("libmimalloc.so.2")};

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
    tcase_add_loop_test(tests, thunks_lead_through_each_form_of_plt, 0, G_N_ELEMENTS(plt_forms));
    tcase_add_test(tests, a_function_that_sets_an_argument_is_no_thunk);
    tcase_add_loop_test(tests, every_exit_of_operator_new_is_found, 0, G_N_ELEMENTS(allocators));
}
