#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "binary/eh_frame.h"
#include "code/unwind_table.h"
#include "tests/unit/arm64/assemble.h"
#include "tests/unit/suite.h"
#include "unwind/walk.h"

START_TEST(rules_keep_their_slots)
{
    static const struct {
        uint32_t offset, bp, ra;
    } frames[] = {
        {0, 0, 0},          {16, 16, 8},   {32, 32, 16},
        {16, 16, 0},        {48, 0, 48},   {4208, 4208, 4200},
        {4208, 4144, 4136}, {4208, 16, 8}, {RULE_MAX_OFFSET, RULE_MAX_OFFSET, RULE_MAX_OFFSET - 8}};
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        unwind_rule rule = rule_make(RULE_SP, frames[i].offset, frames[i].bp, frames[i].ra);
        ck_assert_msg(rule_kind(rule) == RULE_SP && rule_offset(rule) == frames[i].offset &&
                          rule_bp_slot(rule) == frames[i].bp && rule_ra_slot(rule) == frames[i].ra,
                      "frame %zu", i);
    }
    ck_assert_uint_eq(rule_make(RULE_SP, 4096, 2048, 2040), 0);
    ck_assert_uint_eq(rule_make(RULE_SP, 64, 8, 16), 0);
}
END_TEST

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

static bool agrees_with_libdw(Dwarf_CFI *cfi, uint64_t address, unwind_rule rule)
{
    g_autofree Dwarf_Frame *frame = NULL;
    Dwarf_Op *cfa;
    size_t count;
    return !dwarf_cfi_addrframe(cfi, address, &frame) && !dwarf_frame_cfa(frame, &cfa, &count) &&
           count == 1 && cfa->number == (rule_kind(rule) == RULE_SP ? DWARF_SP : DWARF_BP) &&
           cfa->number2 == rule_offset(rule) && libdw_slot(frame, DWARF_BP) == rule_bp_slot(rule) &&
           libdw_slot(frame, DWARF_RA) == rule_ra_slot(rule);
}

struct comparison {
    Dwarf_CFI *cfi;
    unsigned rows, unexpressed;
};

static bool compare_row(uint64_t start, uint64_t end, unwind_rule rule, void *context)
{
    struct comparison *comparison = context;
    comparison->rows++;
    if (rule_kind(rule) != RULE_SP && rule_kind(rule) != RULE_BP)
        comparison->unexpressed += rule != RULE_OUTERMOST;
    else if (!agrees_with_libdw(comparison->cfi, end - 1, rule))
        ck_abort_msg("libdw does not have %#x at %#lx", rule, start);
    return true;
}

static const char *const real_files[] = {ARM64_LIBRARY("libc.so.6"),
                                         ARM64_LIBRARY("libstdc++.so.6")};

START_TEST(real_files_agree_with_libdw)
{
    OWNED(elf_file) *file = binaries_open(real_files[_i]);
    Elf *elf = elf_begin(elf_file_fd(file), ELF_C_READ_MMAP, NULL);
    struct comparison comparison = {dwarf_getcfi_elf(elf), 0, 0};
    const struct cfi_source *source = &eh_frame_of(file)->source;
    struct cfi_fde fde;
    for (uint64_t i = 0; i < source->table_count; i++)
        if (cfi_table_fde(source, i, &fde))
            cfi_each_row(&fde, compare_row, &comparison);
    ck_assert_uint_gt(comparison.rows, 10000);
    /* Hand-written code, such as longjmp, keeps a return address in other registers. */
    ck_assert_uint_lt(comparison.unexpressed, 20);
    dwarf_cfi_end(comparison.cfi);
    elf_end(elf);
}
END_TEST

START_TEST(the_plt_returns_through_the_link_register)
{
    OWNED(elf_file) *file = assemble("b h", "");
    g_autoptr(GArray) rows = unwind_table_build(file);
    uint64_t plt_end = binaries_function(file, "f").address;
    ck_assert_uint_eq(table_rule(rows, plt_end - 16), rule_make(RULE_SP, 0, 0, 0));
}
END_TEST

/* Each kind of frame calls the next. `bare` has a frame record below its locals, and no rules. */
static const char chain[] =
    "#include <arm_sve.h>\n"
    "#define LINK __attribute__((noipa)) void\n"
    "typedef void visit(void *); void bare(visit *, void *);\n"
    "LINK innermost(visit *v) { v(0); __asm__(\"\"); }\n"
    "LINK large(visit *v) { char a[70000]; innermost(v); __asm__(\"\" :: \"r\"(a)); }\n"
    "LINK sized(visit *v, int n) { char a[n]; large(v); __asm__(\"\" :: \"r\"(a)); }\n"
    "LINK plain(visit *v) { sized(v, 100); __asm__(\"\"); }\n"
    "#ifdef RECORDS\n"
    "LINK vectors(visit *v) { svint8_t a; plain(v); __asm__(\"\" :: \"r\"(&a)); }\n"
    "LINK middle(visit *v) { vectors(v); __asm__(\"\"); }\n"
    "__asm__(\".globl bare; .type bare,@function; bare: stp x29,x30,[sp,-96]!; mov x29,sp;\"\n"
    "        \"blr x1; ldp x29,x30,[sp],96; ret; .size bare,.-bare\");\n"
    "LINK outermost(visit *v) { bare(v, middle); __asm__(\"\"); }\n"
    "#else\n"
    "LINK outermost(visit *v) { plain(v); __asm__(\"\"); }\n"
    "#endif\n";

static GString *walked;

static bool read_word(G_GNUC_UNUSED void *context, uint64_t address, uint64_t *value)
{
    *value = *(const uint64_t *)address;
    return true;
}

static void walk_from_caller(G_GNUC_UNUSED void *unused)
{
    struct frame_registers frame = {(uint64_t)__builtin_return_address(0),
                                    (uint64_t)__builtin_dwarf_cfa(),
                                    *(uint64_t *)__builtin_frame_address(0), 0};
    enum walk_end end = WALK_NOT_ENDED;
    while (!end) {
        Dl_info place;
        struct link_map *object;
        ck_assert(dladdr1((void *)frame.ip, &place, (void **)&object, RTLD_DL_LINKMAP));
        if (strstr(place.dli_fname, "chain.so"))
            g_string_append_printf(walked, "%s ", place.dli_sname);
        OWNED(elf_file) *file = binaries_open(place.dli_fname);
        uint64_t address = walk_rule_address(frame.ip) - object->l_addr;
        end = walk_step(&frame, cfi_rule_at(&eh_frame_of(file)->source, address), read_word, NULL);
    }
    ck_assert_int_eq(end, WALK_WHOLE);
}

static const struct {
    const char *flags, *frames;
} builds[] = {
    {"-DRECORDS -mbranch-protection=standard",
     "innermost large sized plain vectors middle bare outermost "},
    {"-fomit-frame-pointer -mbranch-protection=pac-ret+b-key",
     "innermost large sized plain outermost "},
};

START_TEST(signed_frames_of_each_kind_are_walked)
{
    ck_assert(getauxval(AT_HWCAP) & HWCAP_PACA);
    binaries_write("chain.c", chain);
    binaries_run("$TEST_CC -O2 -march=armv8.2-a+sve -shared -fPIC $1 -o chain.so chain.c",
                 builds[_i].flags);
    void (*outermost)(void (*)(void *)) = dlsym(dlopen("./chain.so", RTLD_NOW), "outermost");
    walked = g_string_new(NULL);
    outermost(walk_from_caller);
    ck_assert_str_eq(walked->str, builds[_i].frames);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_test(tests, rules_keep_their_slots);
    tcase_add_loop_test(tests, real_files_agree_with_libdw, 0, G_N_ELEMENTS(real_files));
    tcase_add_test(tests, the_plt_returns_through_the_link_register);
    tcase_add_loop_test(tests, signed_frames_of_each_kind_are_walked, 0, G_N_ELEMENTS(builds));
}
