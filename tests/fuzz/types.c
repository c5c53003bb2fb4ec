/* The variables and types of a file's DWARF, as a snapshot follows them. */
#include "binary/dwarf_locals.h"
#include "snapshot/native/members.h"
#include "snapshot/native/type_name.h"
#include "tests/fuzz/fuzz.h"

#define MAX_OFFSET 256
#define MAX_STEPS 2000
#define MAX_DEPTH 3

struct run {
    struct dwarf_index *index;
    struct dwarf_globals *globals;
    struct dwarf_types *types;
    unsigned steps;
};

static void follow(struct run *run, const struct layout *layout, unsigned depth)
{
    type_label(layout->type);
    type_is_linked(layout->type);
    uint64_t end = type_is_flexible(layout->type) ? 32 : MIN(layout->type->size + 24, MAX_OFFSET);
    for (uint64_t offset = 0; offset < end && run->steps++ < MAX_STEPS; offset += 8) {
        struct member member;
        member_find(layout, offset, &member);
        for (unsigned i = 0; i < member.repetition_count; i++)
            g_assert_true(member.repetitions[i].stride);
        if (member.target.type && depth < MAX_DEPTH)
            follow(run, &member.target, depth + 1);
    }
}

static void follow_variable(struct run *run, Dwarf_Die *die)
{
    follow(run, &(struct layout){LAYOUT_VARIABLE, .type = dwarf_types_of(run->types, die)}, 0);
}

static void visit_variable(const struct elf_function *symbol, void *context)
{
    struct run *run = context;
    struct dwarf_global global;
    if (dwarf_globals_variable(run->globals, symbol->address, false, &global))
        follow_variable(run, &global.die);
}

static bool read_register(G_GNUC_UNUSED void *context, uint64_t number, uint64_t *value)
{
    *value = number;
    return true;
}

static uint64_t read_word(G_GNUC_UNUSED void *context, uint64_t address)
{
    return address;
}

static void visit_function(const struct elf_function *symbol, void *context)
{
    struct run *run = context;
    uint64_t address = symbol->address + symbol->size / 2;
    g_autoptr(GArray) pieces = dwarf_locals_at(
        run->index, address, &(struct frame_access){0, read_register, read_word, NULL});
    for (guint i = 0; i < pieces->len; i++)
        follow_variable(run, &g_array_index(pieces, struct local_piece, i).variable);
    const struct data_type *class = dwarf_types_class_at(run->types, address);
    if (class) {
        type_name_has_same_template(class->name, type_name_payload(symbol->name));
        g_free(type_name_bare_symbol(class->name));
    }
}

static void run_types(struct input input)
{
    OWNED(elf_file) *file = elf_file_from_memory(input.bytes, input.size, "types", NULL);
    struct debug_search search = {.root_fd = -1};
    struct run run = {.index = file && dwarf_entries_size(file)
                                   ? dwarf_index_open(file, &search, DWARF_FOR_DATA)
                                   : NULL};
    if (!run.index)
        return;
    run.globals = dwarf_globals_new(run.index);
    run.types = dwarf_types_new(run.index, run.globals);
    elf_file_each_function(file, visit_function, &run);
    elf_file_each_variable(file, visit_variable, &run);
    dwarf_types_free(run.types);
    dwarf_globals_free(run.globals);
    dwarf_index_free(run.index);
}

const struct fuzz_target types_target = {run_types, .seed = seed_files};
