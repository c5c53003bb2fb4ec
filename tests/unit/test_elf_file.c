#include <elf.h>
#include <string.h>

#include "binary/symbolizer.h"
#include "code/probe_points.h"
#include "code/unwind_table.h"
#include "tests/unit/binaries.h"
#include "tests/unit/suite.h"

static char *build_library(size_t *size)
{
    binaries_write("a.c", "int g(int); static inline int twice(int x) { return g(x) + g(x); }\n"
                          "int f(int x) { return x ? twice(x) : g(0); }\n");
    binaries_run("gcc -O2 -g -shared -fPIC -Wl,-z,noseparate-code,-soname,liba.so.1 "
                 "-Wl,--build-id=0x0123abcd -o a.so a.c",
                 NULL);
    char *bytes;
    ck_assert(g_file_get_contents("a.so", &bytes, size, NULL));
    return bytes;
}

START_TEST(identity_and_symbols_need_no_section_headers)
{
    size_t size;
    g_autofree char *bytes = build_library(&size);
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    OWNED(elf_file) *bare = elf_file_from_memory(bytes, size, "bare", NULL);
    OWNED(elf_file) *whole = binaries_open("a.so");
    ck_assert_str_eq(elf_file_soname(bare), "liba.so.1");
    ck_assert_str_eq(elf_file_build_id(bare), "0123abcd");
    ck_assert(!elf_file_has_interpreter(bare));
    ck_assert_uint_eq(binaries_function(bare, "f").address, binaries_function(whole, "f").address);
}
END_TEST

START_TEST(addresses_agree_with_the_loader)
{
    OWNED(elf_file) *libc = binaries_open(SYSTEM_LIBRARY("libc.so.6"));
    uint64_t address = binaries_function(libc, "getppid").address, offset, bias;
    ck_assert(elf_file_offset_of(libc, address, &offset));
    ck_assert(elf_file_bias(libc, (uintptr_t)getppid & ~4095UL, offset & ~4095UL, &bias));
    ck_assert_uint_eq(address + bias, (uintptr_t)getppid);
    size_t available;
    ck_assert_mem_eq(elf_file_bytes(libc, address, &available), (const void *)getppid, 8);
    ck_assert_ptr_null(elf_file_bytes(libc, UINT64_MAX, &available));
}
END_TEST

static void expect_refusal(const char *bytes, size_t size, const char *cause)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(elf_file_from_memory(bytes, size, "input", &error));
    ck_assert_msg(strstr(error->message, cause), "%s", error->message);
}

START_TEST(refusals_name_the_cause)
{
    size_t size;
    g_autofree char *bytes = build_library(&size);
    expect_refusal("#!/bin/sh\n", 10, "not an ELF file");
    expect_refusal(bytes, 100, "damaged");
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
    header->e_shnum = 0;
    ((Elf64_Shdr *)(bytes + header->e_shoff))->sh_size = 1 << 30;
    expect_refusal(bytes, size, "more than 65535 sections");
    bytes[EI_DATA] = ELFDATA2MSB;
    expect_refusal(bytes, size, "another processor");
    bytes[EI_CLASS] = ELFCLASS32;
    expect_refusal(bytes, size, "32-bit");
}
END_TEST

START_TEST(another_processors_file_gives_only_symbols)
{
    size_t size;
    g_autofree char *bytes = build_library(&size);
    ((Elf64_Ehdr *)bytes)->e_machine = EM_RISCV;
    OWNED(elf_file) *file = elf_file_from_memory(bytes, size, "foreign", NULL);
    ck_assert_uint_ne(binaries_function(file, "f").address, 0);
    g_autoptr(GError) error = NULL;
    ck_assert(!elf_file_check_machine(file, &error));
    ck_assert_ptr_nonnull(strstr(error->message, "another processor"));
}
END_TEST

static void use_function(struct elf_file *file, uint64_t address)
{
    g_autoptr(GArray) exits = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GPtrArray) imports = g_ptr_array_new();
    function_exits(file, address, 0, exits, imports);
    ck_assert_uint_ge(function_entry_point(file, address, 0, 1), address);
    OWNED(symbolizer) *symbolizer = symbolizer_new(file, &(struct debug_search){.root_fd = -1});
    g_array_unref(symbolizer_lookup(symbolizer, address + 16));
}

START_TEST(file_that_is_cut_while_open_gives_no_names)
{
    size_t size;
    g_free(build_library(&size));
    OWNED(elf_file) *file = binaries_open("a.so");
    uint64_t address = binaries_function(file, "f").address;
    OWNED(symbolizer) *symbolizer = symbolizer_new(file, &(struct debug_search){.root_fd = -1});
    g_autoptr(GArray) before = symbolizer_lookup(symbolizer, address);
    ck_assert(before->len && !elf_file_has_changed(file));

    ck_assert_int_eq(truncate("a.so", 0), 0);
    ck_assert(elf_file_has_changed(file));
    ck_assert_str_eq(elf_file_soname(file), "");
    use_function(file, address);
    g_autoptr(GArray) after = symbolizer_lookup(symbolizer, address);
    ck_assert_uint_eq(after->len, 0);
}
END_TEST

START_TEST(damaged_files_are_read_safely)
{
    size_t size;
    g_autofree char *bytes = build_library(&size);
    OWNED(elf_file) *intact = binaries_open("a.so");
    uint64_t address = binaries_function(intact, "f").address;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 1000; round++) {
        g_autofree char *damaged = g_memdup2(bytes, size);
        for (int i = 0; i < 24; i++)
            damaged[g_rand_int(random) % size] = (char)g_rand_int(random);
        OWNED(elf_file) *file = elf_file_from_memory(damaged, size, "damaged", NULL);
        if (!file)
            continue;
        g_autoptr(GArray) rows = unwind_table_build(file);
        const struct unwind_row *row = (const struct unwind_row *)rows->data;
        for (unsigned i = 1; i < rows->len; i++)
            ck_assert_uint_lt(row[i - 1].address, row[i].address);
        use_function(file, address);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, binaries_enter_folder, binaries_remove_folder);
    tcase_add_test(tests, identity_and_symbols_need_no_section_headers);
    tcase_add_test(tests, addresses_agree_with_the_loader);
    tcase_add_test(tests, refusals_name_the_cause);
    tcase_add_test(tests, another_processors_file_gives_only_symbols);
    tcase_add_test(tests, file_that_is_cut_while_open_gives_no_names);
    tcase_add_test(tests, damaged_files_are_read_safely);
}
