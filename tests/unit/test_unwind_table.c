#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/unwind_table.h"
#include "tests/unit/binaries.h"
#include "tests/unit/suite.h"

static const char program[] =
    "#include <pthread.h>\n#include <signal.h>\n"
    "void use(void *, void *);\n"
    "int realigned(int n) { _Alignas(64) char a[64]; char b[n]; use(a, b); return *a; }\n"
    "__attribute__((noipa)) void use(void *a, void *b) {}\n"
    "int main(void) { signal(SIGINT, SIG_IGN); return pthread_create(0, 0, 0, 0); }\n";

static struct elf_file *build_static(const char *compiler)
{
    binaries_write("a.c", program);
    binaries_run("$1 -w -O2 -static -pthread -o a a.c", compiler);
    return binaries_open("a");
}

static unwind_rule table_rule(GArray *rows, uint64_t address)
{
    unwind_rule rule = RULE_MISSING;
    for (unsigned i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct unwind_row, i).address <= address)
            rule = g_array_index(rows, struct unwind_row, i).rule;
    return rule;
}

/* Its distance below the CFA; 0 if it is not saved, and -1 if it is anywhere else. */
static int64_t libdw_slot(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count))
        return -1;
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        return -(int64_t)ops[1].number;
    return count ? -1 : 0;
}

static unwind_rule libdw_rule(Dwarf_CFI *cfi, uint64_t address)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(cfi, address, &frame))
        return RULE_MISSING;
    bool is_signal;
    dwarf_frame_info(frame, NULL, NULL, &is_signal);
    int64_t bp = libdw_slot(frame, DWARF_BP), ip = libdw_slot(frame, DWARF_RA);
    if (is_signal || !ip)
        return is_signal ? RULE_SIGNAL : RULE_OUTERMOST;
    Dwarf_Op *cfa;
    size_t count;
    if (ip != 8 || dwarf_frame_cfa(frame, &cfa, &count))
        return RULE_UNSUPPORTED;
    if (count == 9)
        return rule_make(RULE_PLT, (cfa[4].atom - DW_OP_lit0) * 8, 0, ip);
    if (count == 2 && cfa->atom == DW_OP_breg6 && bp < 0)
        return rule_make(RULE_REALIGNED, -cfa->number, 0, ip);
    if (count != 1 || bp < 0 || (cfa->number != DWARF_SP && cfa->number != DWARF_BP) ||
        cfa->number2 % 8)
        return RULE_UNSUPPORTED;
    return rule_make(cfa->number == DWARF_SP ? RULE_SP : RULE_BP, cfa->number2, bp, ip);
}

/* Checks both ends of each row, and gives a bit for each kind of rule that it met. */
static unsigned compare_with_libdw(struct elf_file *file)
{
    Elf *elf = elf_begin(elf_file_fd(file), ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    g_autoptr(GArray) rows = unwind_table_build(file);
    const struct unwind_row *row = (const struct unwind_row *)rows->data;
    unsigned kinds = 0;
    for (unsigned i = 0; i + 1 < rows->len; i++) {
        /* The byte before glibc's __start_context, for which the file has no rule. */
        if (row[i].rule == RULE_OUTERMOST && row[i + 1].address - row[i].address == 1)
            continue;
        const uint64_t ends[] = {row[i].address, row[i + 1].address - 1};
        for (size_t j = 0; j < G_N_ELEMENTS(ends); j++) {
            unwind_rule expected = libdw_rule(cfi, ends[j]);
            if (row[i].rule != expected || row[i].rule == row[i + 1].rule ||
                cfi_rule_at(&eh_frame_of(file)->source, ends[j]) != expected)
                ck_abort_msg("at %#lx: %#x, but libdw has %#x", ends[j], row[i].rule, expected);
        }
        kinds |= 1U << rule_kind(row[i].rule);
    }
    ck_assert_uint_eq(row[rows->len - 1].rule, RULE_MISSING);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return kinds;
}

static const char *const real_files[] = {SYSTEM_LIBRARY("libc.so.6"),
                                         SYSTEM_LIBRARY("libstdc++.so.6"), "/usr/bin/python3"};

START_TEST(real_files_agree_with_libdw)
{
    OWNED(elf_file) *file = binaries_open(real_files[_i]);
    unsigned common = 1U << RULE_SP | 1U << RULE_BP | 1U << RULE_PLT;
    ck_assert_uint_eq(compare_with_libdw(file) & common, common);
}
END_TEST

START_TEST(a_static_program_needs_no_header)
{
    OWNED(elf_file) *file = build_static("gcc -Wl,--no-eh-frame-hdr");
    ck_assert_uint_eq(eh_frame_of(file)->table_address, 0);
    unsigned rare = 1U << RULE_REALIGNED | 1U << RULE_SIGNAL | 1U << RULE_OUTERMOST;
    ck_assert_uint_eq(compare_with_libdw(file) & rare, rare);
    g_autoptr(GArray) rows = unwind_table_build(file);
    uint64_t restorer = binaries_function(file, "__restore_rt").address;
    ck_assert_uint_eq(table_rule(rows, restorer - 1), RULE_SIGNAL);
}
END_TEST

static bool has_rule(GArray *rows, uint64_t start, uint64_t end, unwind_rule rule)
{
    while (start < end && table_rule(rows, start) != rule)
        start++;
    return start < end;
}

START_TEST(musl_stubs_are_known_by_their_bytes)
{
    OWNED(elf_file) *file = build_static("musl-gcc");
    g_autoptr(GArray) rows = unwind_table_build(file);
    uint64_t restorer = binaries_function(file, "__restore_rt").address;
    uint64_t clone = binaries_function(file, "__clone").address;
    ck_assert_uint_eq(table_rule(rows, restorer - 1), RULE_SIGNAL);
    ck_assert_uint_eq(table_rule(rows, file->entry), RULE_OUTERMOST);
    ck_assert(has_rule(rows, clone, clone + 64, RULE_OUTERMOST));
}
END_TEST

START_TEST(the_loader_is_outermost_while_it_runs_constructors)
{
    OWNED(elf_file) *file = binaries_open(SYSTEM_LIBRARY("ld-linux-x86-64.so.2"));
    g_autoptr(GArray) rows = unwind_table_build(file);
    for (uint64_t offset = 0; offset < 56; offset++)
        ck_assert_uint_eq(table_rule(rows, file->entry + offset), RULE_OUTERMOST);
}
END_TEST

/* On the heap and cut short, so that ASan sees any read past the end. */
START_TEST(damaged_entries_are_read_within_bounds)
{
    OWNED(elf_file) *file = binaries_open(real_files[1]);
    const struct cfi_source *intact = &eh_frame_of(file)->source;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned entries = 0;
    for (int round = 0; round < 3000; round++) {
        struct cfi_source source = *intact;
        source.frames_size = g_rand_int_range(random, 1, 2048);
        g_autofree uint8_t *frames = g_memdup2(intact->frames, source.frames_size);
        for (uint64_t i = 0; i < source.frames_size / 32; i++)
            frames[g_rand_int(random) % source.frames_size] = (uint8_t)g_rand_int(random);
        source.frames = frames;
        struct cfi_fde fde;
        for (uint64_t at = 0; cfi_scan_fde(&source, &at, &fde); at = fde.next_offset, entries++) {
            ck_assert(at < fde.next_offset && fde.next_offset <= source.frames_size);
            cfi_rule_at(&source, fde.end - 1);
        }
    }
    ck_assert_uint_gt(entries, 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_loop_test(tests, real_files_agree_with_libdw, 0, G_N_ELEMENTS(real_files));
    tcase_add_test(tests, a_static_program_needs_no_header);
    tcase_add_test(tests, musl_stubs_are_known_by_their_bytes);
    tcase_add_test(tests, the_loader_is_outermost_while_it_runs_constructors);
    tcase_add_test(tests, damaged_entries_are_read_within_bounds);
}
