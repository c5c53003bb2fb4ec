/* ELF files, their debug information and their code, through all that the collector asks of them.
 */
#include <elf.h>

#include "abi/unwind_rule.h"
#include "binary/cubin.h"
#include "binary/debug_files.h"
#include "binary/perf_map.h"
#include "binary/symbolizer.h"
#include "code/access.h"
#include "code/landing.h"
#include "code/probe_points.h"
#include "code/prologue.h"
#include "code/unwind_table.h"
#include "collect/probes/sites.h"
#include "process/cpython.h"
#include "tests/fuzz/fuzz.h"

#define MAX_FUNCTIONS 16
#define CODE_ADDRESS 0x1000

static void plan_probes(struct elf_file *file, uint64_t address, uint64_t size)
{
    g_autoptr(GArray) exits = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) imports = g_ptr_array_new();
    function_is_thunk(file, address, &(struct thunk){0});
    function_entry_point(file, address, size, 2);
    function_exits(file, address, size, exits, imports);

    g_autoptr(GError) error = NULL;
    struct prologue *prologue = prologue_new(file, address, size, &error);
    g_assert_true(!prologue != !error);
    if (!prologue)
        return;
    g_autoptr(GByteArray) code = g_byte_array_new();
    uint64_t moved[JUMP_SIZE];
    prologue_emit(prologue, 0, code, address + (1 << 20), moved);
    prologue_free(prologue);
}

static void keep_function(const struct elf_function *function, void *context)
{
    GArray *functions = context;
    g_assert_true(strlen(function->name) < SIZE_MAX);
    if (functions->len < MAX_FUNCTIONS)
        g_array_append_val(functions, *function);
}

static GArray *functions_of(struct elf_file *file)
{
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct elf_function));
    elf_file_each_function(file, keep_function, functions);
    return functions;
}

static void check_unwind_table(struct elf_file *file)
{
    g_autoptr(GArray) table = unwind_table_build(file);
    const struct unwind_row *rows = (const struct unwind_row *)table->data;
    for (guint i = 1; i < table->len; i++)
        g_assert_true(rows[i - 1].address < rows[i].address);
}

static void *make_table(G_GNUC_UNUSED void *unused)
{
    return probe_table_new(&(struct collect_options){.layers = (1U << LAYER_COUNT) - 1}, NULL);
}

static void run_elf(struct input input)
{
    static GOnce table = G_ONCE_INIT;
    OWNED(elf_file) *file = elf_file_from_memory(input.bytes, input.size, "python", NULL);
    if (!file)
        return;
    uint64_t start, end;
    elf_file_extent(file, &start, &end);
    elf_file_bias(file, 0x10000, 0, &start);
    struct module module = {.file = file};
    sites_find(&module, g_once(&table, make_table, NULL), 0);
    g_array_unref(module.sites);
    g_array_unref(module.allocator_code);
    struct cpython *python = cpython_find(file);
    g_clear_pointer(&python, cpython_free);
    check_unwind_table(file);
    landing_find(file, 128, &(struct landing){0});

    OWNED(symbolizer) *symbolizer = symbolizer_new(file, &(struct debug_search){.root_fd = -1});
    g_autoptr(GArray) functions = functions_of(file);
    for (guint i = 0; i < functions->len; i++) {
        const struct elf_function *function = &g_array_index(functions, struct elf_function, i);
        g_array_unref(symbolizer_lookup(symbolizer, function->address + function->size / 2));
        if (i % 4 == 0)
            plan_probes(file, function->address, function->size);
    }
    g_array_unref(symbolizer_find_function(symbolizer, "kernel"));
    g_array_unref(symbolizer_find_line(symbolizer, "sample.c", 11));
    elf_file_each_variable(file, keep_function, functions);
}

const struct fuzz_target elf_target = {run_elf, .seed = seed_files};

/* A library, and then its .dwp file. */
static void run_split_dwarf(struct input input)
{
    struct input library;
    if (!input_piece(&input, &library))
        return;
    input_save(library, "library");
    input_save(input, "library.dwp");
    OWNED(elf_file) *file = debug_file_open("library", NULL);
    if (!file)
        return;
    OWNED(symbolizer) *symbolizer = symbolizer_new(file, &(struct debug_search){.root_fd = -1});
    g_autoptr(GArray) functions = functions_of(file);
    for (guint i = 0; i < functions->len; i++) {
        const struct elf_function *function = &g_array_index(functions, struct elf_function, i);
        g_array_unref(symbolizer_lookup(symbolizer, function->address + function->size / 2));
    }
}

static void seed_split_dwarf(char **files)
{
    g_autoptr(GString) seed = g_string_new(NULL);
    seed_put_file(seed, files[0]);
    g_string_append(seed, SEPARATOR);
    seed_put_file(seed, files[1]);
    seed_add(seed->str, seed->len);
}

const struct fuzz_target split_dwarf_target = {run_split_dwarf, .seed = seed_split_dwarf};

static void run_perf_map(struct input input)
{
    FILE *map = input.size ? fmemopen((void *)input.bytes, input.size, "r") : NULL;
    if (!map)
        return;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct generated_frame));
    for (uint64_t address = 0x40; address < 0x100; address += 0x18)
        g_array_append_vals(frames, &(struct generated_frame){.address = address}, 1);
    perf_map_name_frames(map, frames);
    fclose(map);
    for (guint i = 0; i < frames->len; i++) {
        g_autofree char *name = g_array_index(frames, struct generated_frame, i).name;
        if (!name)
            continue;
        struct source_location location = perf_map_location(name);
        g_assert_true(*location.function && location.file);
        source_location_clear(&location);
    }
}

const struct fuzz_target perf_map_target = {
    run_perf_map,
    .texts =
        TEXTS("40 20 JS:*parse /a b.js:1:2\n60 20 Eval:~ node:fs:1:1\n80 8 JS:^f file:///a.mjs\n",
              "0x40 0x80 void a.B.c(int)\n0 ffffffffffffffff Interpreter\n")};

static void run_cubin(struct input input)
{
    struct cubin *cubin = cubin_new(input_text(input), input.size);
    /* The sample's, and that of tests/gpu/reverse.cu. */
    for (const char *const *name = TEXTS("kernel", "_Z7reversePKfPfPj"); *name; name++)
        for (uint64_t offset = 0; offset < 512; offset += 48)
            g_array_unref(cubin_lookup(cubin, *name, offset));
    cubin_free(cubin);
}

const struct fuzz_target cubin_target = {run_cubin, .seed = seed_files};

/* One function, in a file that has nothing else. */
static void run_code(struct input input)
{
    struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr code;
    } headers = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_DYN,
         EM_X86_64,
         .e_entry = CODE_ADDRESS,
         .e_phoff = sizeof headers.file,
         .e_phnum = 1},
        {PT_LOAD, PF_X, sizeof headers, CODE_ADDRESS, .p_filesz = input.size},
    };
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const uint8_t *)&headers, sizeof headers);
    g_byte_array_append(bytes, input.bytes, input.size);
    OWNED(elf_file) *file = elf_file_from_memory(bytes->data, bytes->len, "code", NULL);
    g_assert_true(file);
    plan_probes(file, CODE_ADDRESS, input.size);
    check_unwind_table(file);
}

static void seed_code(char **files)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    seed_put_file(bytes, *files);
    OWNED(elf_file) *file = elf_file_from_memory(bytes->str, bytes->len, *files, NULL);
    g_autoptr(GArray) functions = functions_of(file);
    for (guint i = 0; i < functions->len; i++) {
        const struct elf_function *function = &g_array_index(functions, struct elf_function, i);
        size_t available;
        seed_add(elf_file_bytes(file, function->address, &available), function->size);
    }
}

const struct fuzz_target code_target = {run_code, .seed = seed_code};

/* An instruction, and then the registers. */
static void run_access(struct input input)
{
    static struct access_decoder *decoder;
    decoder = decoder ?: access_decoder_new();
    struct trapped_state state;
    input_copy(&input, state.code, sizeof state.code);
    state.repeats = input_number(&input);
    state.is_write = input_number(&input);
    state.fault_address = input_number(&input);
    state.ip = input_number(&input);
    for (size_t i = 0; i < G_N_ELEMENTS(state.masks); i++)
        state.masks[i] = input_number(&input);
    for (size_t i = 0; i < G_N_ELEMENTS(state.registers); i++)
        state.registers[i] = input_number(&input);
    input_copy(&input, state.vectors, sizeof state.vectors);
    access_decoder_run(decoder, &state);
}

#define REGISTERS "\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\xfe\xfe\xfe\xfe\xfe\xfe\xfe\xfe"

const struct fuzz_target access_target = {
    run_access, .texts = TEXTS("\x48\x01\x44\xcb\x08" REGISTERS,     /* add */
                               "\xf3\x48\xa5" REGISTERS,             /* rep movsq */
                               "\xc4\xe2\x7d\x2e\x0f" REGISTERS,     /* vmaskmovps */
                               "\xc4\xe2\x6d\x92\x04\x8f" REGISTERS, /* vgatherdps */
                               "\x62\xf1\x7c\x49\x11\x07" REGISTERS, /* vmovups, masked */
                               "\x62\xf2\x7d\x49\xa2\x04\x8f" REGISTERS /* vscatterdps */)};
