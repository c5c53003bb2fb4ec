#include <fcntl.h>
#include <string.h>

#include "binary/cubin.h"
#include "binary/demangle.h"
#include "binary/dwarf_lines.h"
#include "binary/dwarf_sections.h"
#include "binary/symbolizer.h"
#include "code/decoder.h"
#include "tests/unit/binaries.h"
#include "tests/unit/suite.h"

#define BUILD "$1 -O2 -g -shared -fPIC -o a.so a.cc; "
#define SPLIT BUILD "objcopy --only-keep-debug a.so a.debug; strip a.so; "
#define LINK "objcopy --add-gnu-debuglink=a.debug a.so; "
#define WITH_ID "g++ -Wl,--build-id=0xabcdef01"
#define FULL "^shop::Cart::grow\\(int\\) a.cc:3;shop::.*fill(\\(.*\\))? a.cc:4;outer a.cc:5;$"
#define BARE "^outer :0;$"

static const struct debug_search no_search = {.root_fd = -1};

static void build(const char *script, const char *compiler)
{
    binaries_write("a.cc", "int take(int);\n"
                           "namespace shop {\n"
                           "struct Cart { static int grow(int n) { return take(n) + 1; } };\n"
                           "namespace { int fill(int n) { return Cart::grow(n) * 3; } } }\n"
                           "extern \"C\" int outer(int n) { return shop::fill(n) ^ 5; }\n");
    binaries_run(script, compiler);
}

/* The frames at the first call in `outer`. */
static void expect_frames(const struct debug_search *search, const char *pattern)
{
    OWNED(elf_file) *file = binaries_open("a.so");
    struct instruction call = {.address = binaries_function(file, "outer").address};
    while (call.flow != FLOW_CALL)
        ck_assert(instruction_decode(file, instruction_end(&call), &call));
    OWNED(symbolizer) *symbolizer = symbolizer_new(file, search);
    g_autoptr(GArray) symbols = symbolizer_lookup(symbolizer, instruction_end(&call) - 1);
    g_autoptr(GString) text = g_string_new("");
    for (unsigned i = 0; i < symbols->len; i++) {
        const struct source_location *symbol = &g_array_index(symbols, struct source_location, i);
        const char *slash = strrchr(symbol->file, '/');
        g_string_append_printf(text, "%s %s:%u;", symbol->function,
                               slash ? slash + 1 : symbol->file, symbol->line);
    }
    ck_assert_msg(g_regex_match_simple(pattern, text->str, 0, 0), "%s", text->str);
}

static const struct {
    const char *script, *compiler, *frames;
} builds[] = {
    /* At the very start of .text, gcc 12 writes an empty range, which ends a DWARF 4 list. */
    {BUILD, "g++ -gdwarf-4 -ffunction-sections", FULL},
    {BUILD, "g++ -gdwarf-5 -gz", FULL},
    {BUILD, "g++ -flto", FULL},
    {BUILD, "clang++ -gdwarf-4", FULL},
    {BUILD, "clang++ -gdwarf-5 -ffunction-sections", FULL},
    {BUILD "cp a.so b.so; dwz -m shared.debug a.so b.so", "g++", FULL},
    {BUILD "cp a.so b.so; dwz -m \"$PWD/s\" a.so b.so; rm s; mkfifo s", "g++", "outer .*:5;$"},
    {BUILD "rm *.dwo; mkfifo a.dwo a.so-a.dwo", "g++ -gsplit-dwarf", "^outer a.cc:3;$"},
    /* Others may write to it, so it is copied. */
    {BUILD "chmod 666 a.so", "g++ -gz", FULL},
    /* It claims to inflate to 8 GiB. */
    {BUILD
     "printf 'ZLIB\\0\\0\\0\\2\\0\\0\\0\\0%32s' >z; objcopy --add-section .zdebug_types=z a.so",
     "g++", BARE},
    {SPLIT, WITH_ID, BARE},
    {SPLIT LINK, WITH_ID, FULL},
    {SPLIT LINK "mkdir .debug; mv a.debug .debug", "g++ -Wl,--build-id=none", FULL},
    {SPLIT LINK "echo >>a.debug", "g++ -Wl,--build-id=none", BARE},
    {SPLIT LINK "g++ -O2 -g -shared -fPIC -o a.debug a.cc", WITH_ID, BARE},
    {SPLIT LINK "rm a.debug; mkfifo a.debug", WITH_ID, BARE},
};

START_TEST(inlined_frames_and_lines)
{
    build(builds[_i].script, builds[_i].compiler);
    expect_frames(&no_search, builds[_i].frames);
}
END_TEST

START_TEST(links_are_resolved_inside_the_targets_root)
{
    build(SPLIT
          "d=root/usr/lib/debug/.build-id/ab; mkdir -p $d; ln -s \"$PWD/a.debug\" $d/cdef01.debug",
          WITH_ID);
    OWNED_FD root = open("root", O_PATH | O_CLOEXEC);
    expect_frames(&(struct debug_search){.root_fd = root}, BARE);
    binaries_run("mkdir -p \"root$PWD\"; mv a.debug \"root$PWD\"", NULL);
    expect_frames(&(struct debug_search){.root_fd = root}, FULL);
}
END_TEST

/* Any ELF file can be handed over as one. Opening the FIFO would block. */
START_TEST(cubins_links_are_not_followed)
{
    build(BUILD "cp a.so b.so; dwz -m \"$PWD/s\" a.so b.so; rm s; mkfifo s", "g++ -gdwarf-4");
    char *bytes;
    size_t size;
    ck_assert(g_file_get_contents("a.so", &bytes, &size, NULL));
    struct cubin *cubin = cubin_new(bytes, size);
    g_autoptr(GArray) symbols = cubin_lookup(cubin, "outer", 0);
    ck_assert_uint_eq(symbols->len, 0);
    cubin_free(cubin);
}
END_TEST

START_TEST(modules_are_found_by_build_id)
{
    build(SPLIT "mkdir -p symbols/.build-id/ab; mv a.debug symbols/.build-id/ab/cdef01.debug",
          WITH_ID);
    struct debug_search search = {-1, (const char *const[]){"symbols", NULL}};
    expect_frames(&search, FULL);
    bool mismatch;
    OWNED(symbolizer) *found = symbolizer_find("gone.so", "abcdef01", &search, &mismatch);
    ck_assert(found && !mismatch);
    ck_assert(!symbolizer_find("a.so", "12345678", &search, &mismatch) && mismatch);
    ck_assert(!symbolizer_find("gone.so", "12345678", &search, &mismatch) && !mismatch);
}
END_TEST

START_TEST(libc_has_its_public_names)
{
    static const char *const names[] = {"strdup", "fopen", "free", "__libc_start_main"};
    OWNED(elf_file) *libc = binaries_open(SYSTEM_LIBRARY("libc.so.6"));
    OWNED(symbolizer) *symbolizer = symbolizer_new(libc, &no_search);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GArray) symbols =
            symbolizer_lookup(symbolizer, binaries_function(libc, names[i]).address);
        const struct source_location *outermost =
            &g_array_index(symbols, struct source_location, symbols->len - 1);
        ck_assert_str_eq(outermost->function, names[i]);
        ck_assert_uint_gt(outermost->line, 0);
    }
    g_autoptr(GArray) nothing = symbolizer_lookup(symbolizer, 64);
    ck_assert_uint_eq(nothing->len, 0);
}
END_TEST

static const char *const line_compilers[] = {"g++ -gdwarf-2", "g++ -gdwarf-5 -gdwarf64",
                                             "clang++ -gdwarf-4", "clang++ -gdwarf-5"};

START_TEST(line_tables_agree_with_libdw)
{
    build(BUILD, line_compilers[_i]);
    OWNED(elf_file) *file = binaries_open("a.so");
    struct elf_function outer = binaries_function(file, "outer");
    struct dwarf_sections *own = dwarf_sections_open(file, false, DWARF_FOR_CODE);
    struct line_sections sections = {dwarf_sections_bytes(own, ".debug_line"),
                                     dwarf_sections_bytes(own, ".debug_line_str"),
                                     dwarf_sections_bytes(own, ".debug_str")};
    Dwarf_Die unit;
    ck_assert(!dwarf_get_units(own->dwarf, NULL, &(Dwarf_CU *){NULL}, NULL, NULL, &unit, NULL));
    struct line_table *table = line_table_read(&sections, 0, NULL);
    for (uint64_t address = outer.address - 1; address <= outer.address + outer.size; address++) {
        int line = 0;
        dwarf_lineno(dwarf_getsrc_die(&unit, address), &line);
        struct source_line found = line_table_find(table, address);
        ck_assert_uint_eq(found.line, line);
        ck_assert(!line || g_str_has_suffix(found.file, "a.cc"));
    }
    line_table_free(table);

    /* No damage may take it outside the section. */
    size_t size = cursor_left(&sections.lines);
    const uint8_t *sound = sections.lines.next;
    for (size_t i = 0; i < 2 * size; i++) {
        g_autofree uint8_t *damaged = g_memdup2(sound, size);
        damaged[i / 2] = i % 2 ? UINT8_MAX : 0;
        sections.lines = cursor_over(damaged, size);
        table = line_table_read(&sections, 0, NULL);
        line_table_find(table, outer.address);
        line_table_free(table);
    }
    dwarf_sections_free(own);
}
END_TEST

START_TEST(the_most_public_alias_gives_name_and_size)
{
    binaries_write("a.s", ".macro function name, size\n"
                          ".globl \\name; .type \\name, @function; .size \\name, \\size; \\name:\n"
                          ".endm\n"
                          "function __take, 8; function take, 4; function take64, 8; .zero 8\n");
    binaries_run("$1 -shared -Wa,--noexecstack -o a.so a.s", "gcc");
    OWNED(elf_file) *file = binaries_open("a.so");
    OWNED(symbolizer) *symbolizer = symbolizer_new(file, &no_search);
    uint64_t address = binaries_function(file, "take").address;
    g_autoptr(GArray) inside = symbolizer_lookup(symbolizer, address + 3);
    g_autoptr(GArray) beyond = symbolizer_lookup(symbolizer, address + 4);
    ck_assert_str_eq(g_array_index(inside, struct source_location, 0).function, "take");
    ck_assert_uint_eq(beyond->len, 0);
}
END_TEST

static const char *const names[][2] = {
    {"grow.constprop.0.isra.0", "grow"},
    {"_Z4growi.cold", "grow(int)"},
    {"_ZSt4swapIiEvRT_S1_", "std::swap<int>(int&, int&)"},
    {"_ZN4shop4Cart4grow17h0123456789abcdefE.llvm.123", "shop::Cart::grow"},
    {"_RNvCs1234_4shop4grow", "shop::grow"},
    {"main.partition", "main.partition"},
    {"_Znot", "_Znot"},
    {"", ""},
};

START_TEST(demangling)
{
    g_autofree char *name = name_demangle(names[_i][0]);
    ck_assert_str_eq(name, names[_i][1]);
}
END_TEST

START_TEST(huge_names_survive)
{
    g_autofree char *letters = g_strnfill(65536, 'P');
    g_autofree char *long_name = g_strconcat("_Z65536", letters, "v", NULL);
    g_autofree char *deep_name = g_strconcat("_Z1f", letters, "i", NULL);
    g_autofree char *long_text = name_demangle(long_name);
    g_autofree char *deep_text = name_demangle(deep_name);
    ck_assert(g_str_has_prefix(long_text, letters) && g_str_has_suffix(long_text, "()"));
    ck_assert_uint_gt(strlen(deep_text), 65536);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_loop_test(tests, inlined_frames_and_lines, 0, G_N_ELEMENTS(builds));
    tcase_add_test(tests, links_are_resolved_inside_the_targets_root);
    tcase_add_test(tests, cubins_links_are_not_followed);
    tcase_add_test(tests, modules_are_found_by_build_id);
    tcase_add_test(tests, libc_has_its_public_names);
    tcase_add_loop_test(tests, line_tables_agree_with_libdw, 0, G_N_ELEMENTS(line_compilers));
    tcase_add_test(tests, the_most_public_alias_gives_name_and_size);
    tcase_add_loop_test(tests, demangling, 0, G_N_ELEMENTS(names));
    tcase_add_test(tests, huge_names_survive);
}
