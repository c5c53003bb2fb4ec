#include "snapshot/native/variables.h"

#include <string.h>

#include "base/units.h"
#include "binary/demangle.h"
#include "binary/elf_layout.h"
#include "machine/tls.h"
#include "snapshot/native/file_dwarf.h"
#include "snapshot/native/file_symbols.h"
#include "snapshot/native/type_name.h"

/* With no type, a smaller variable is taken for one container, and a larger one for an array. */
#define MIN_STRUCT_BYTES 96
#define MAX_STRUCT_BYTES (16 * KIB)
#define MIN_ARRAY_POINTERS 3

/* How to find a module's thread-local block in any thread. */
struct tls_block {
    const struct loaded_module *module;
    uint64_t size;
    uint64_t from_thread_pointer; /* or 0, */
    uint64_t table_index;         /* and then this */
};

struct variables {
    struct heap *heap;
    struct shapes *shapes;
    GHashTable *by_symbol; /* struct variable_place */
    GArray *tls_blocks;    /* NULL until it is needed */
    const struct loaded_module *last_module;
    const char *last_module_name;
};

struct variables *variables_new(struct heap *heap, struct shapes *shapes)
{
    struct variables *variables = g_new(struct variables, 1);
    *variables = (struct variables){heap, shapes,
                                    .by_symbol = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return variables;
}

void variables_free(struct variables *variables)
{
    g_clear_pointer(&variables->tls_blocks, g_array_unref);
    g_hash_table_unref(variables->by_symbol);
    g_free(variables);
}

/* Whether it has little but pointers to blocks, or has them at even intervals. */
static bool looks_like_array(const struct heap *heap, uint64_t start, uint64_t size)
{
    uint64_t words[MAX_STRUCT_BYTES / 8], pointers = 0, others = 0, last = 0, stride = 0;
    address_space_read(heap->space, start, words, size);
    for (uint64_t i = 0; i < size / 8; i++) {
        if (!heap_block_at(heap, words[i])) {
            others += words[i] != 0;
            continue;
        }
        for (uint64_t gap = pointers ? i - last : 0, rest; gap; stride = gap, gap = rest)
            rest = stride % gap;
        pointers++;
        last = i;
    }
    return !others || (pointers >= MIN_ARRAY_POINTERS && stride > 1);
}

static const char *variable_name(const struct loaded_module *module, const char *symbol,
                                 const char *function)
{
    g_autofree char *demangled = name_demangle(symbol);
    g_autofree char *bare = type_name_bare_symbol(demangled);
    /* Compilers number a C function's static variables, and Rust's macros nest theirs. */
    char *suffix = strrchr(bare, '.');
    if (suffix && g_ascii_isdigit(suffix[1]))
        *suffix = '\0';
    if ((suffix = strstr(bare, "::{")) && !strstr(bare, "()"))
        *suffix = '\0';
    g_autoptr(GString) text = g_string_new(NULL);
    if (!module->is_program && !strstr(bare, "::"))
        g_string_printf(text, "%s:", module->file->name);
    const char *name = bare;
    if (function && !name_is_mangled(symbol)) {
        g_string_append_printf(text, "%s()::", function);
        name = strchr(bare, '.') ? strchr(bare, '.') + 1 : bare; /* clang's function.variable */
    }
    return g_intern_string(g_string_append(text, name)->str);
}

static struct variable_place describe(struct variables *variables,
                                      const struct loaded_module *module,
                                      const struct elf_function *symbol, enum symbol_kind kind,
                                      uint64_t start, uint64_t bytes)
{
    const struct file_dwarf *dwarf = file_dwarf_get(module->file, bytes);
    struct dwarf_global global = {0};
    struct variable_place place = {0};
    const Elf64_Phdr *tls =
        kind == SYMBOL_THREAD_LOCAL ? elf_file_segment(module->file->elf, PT_TLS) : NULL;
    /* In split DWARF, gcc gives a thread-local variable's address instead of its offset. */
    if (dwarf &&
        (dwarf_globals_variable(dwarf->globals, symbol->address, tls, &global) ||
         (tls &&
          dwarf_globals_variable(dwarf->globals, tls->p_vaddr + symbol->address, true, &global)) ||
         (tls && dwarf_globals_unplaced(dwarf->globals, symbol->name, symbol->size, &global))))
        place.shape = shapes_add(variables->shapes, LAYOUT_VARIABLE,
                                 dwarf_types_of(dwarf->types, &global.die));
    else
        place.shows_offset = symbol->size >= MIN_STRUCT_BYTES && symbol->size <= MAX_STRUCT_BYTES &&
                             !looks_like_array(variables->heap, start, symbol->size);
    place.name = variable_name(module, symbol->name, global.function);
    return place;
}

/* `origin` is where the symbols of that kind count from. */
static struct variable_place find(struct variables *variables, const struct loaded_module *module,
                                  enum symbol_kind kind, uint64_t origin, uint64_t address,
                                  uint64_t bytes)
{
    const struct elf_function *symbol = file_symbol_at(module->file, kind, address - origin);
    if (!symbol) {
        if (variables->last_module != module) {
            g_autofree char *name = g_strdup_printf("[%s]", module->file->name);
            variables->last_module_name = g_intern_string(name);
            variables->last_module = module;
        }
        return (struct variable_place){.name = variables->last_module_name};
    }
    struct variable_place *place = g_hash_table_lookup(variables->by_symbol, symbol);
    if (!place) {
        place = g_new(struct variable_place, 1);
        *place = describe(variables, module, symbol, kind, origin + symbol->address, bytes);
        g_hash_table_insert(variables->by_symbol, (void *)symbol, place);
    }
    place->offset = address - origin - symbol->address;
    return *place;
}

struct variable_place variables_in_module(struct variables *variables,
                                          const struct loaded_module *module, uint64_t address,
                                          uint64_t bytes)
{
    return find(variables, module, SYMBOL_VARIABLE, module->bias, address, bytes);
}

static void read_tls_descriptor(struct address_space *space, uint64_t address, uint64_t offset,
                                struct tls_block *block)
{
    uint64_t argument = address_space_word(space, address + 8);
    if (region_at(space->regions, argument))
        block->table_index = address_space_word(space, argument);
    else
        block->from_thread_pointer = argument - offset;
}

static GArray *find_tls_blocks(struct address_space *space, uint64_t thread_pointer)
{
    GArray *blocks = g_array_new(false, false, sizeof(struct tls_block));
    FOR_EACH_IN (const struct loaded_module, module, space->modules) {
        const struct elf_file *elf = module->file->elf;
        const Elf64_Phdr *segment = elf_file_segment(elf, PT_TLS);
        if (!segment)
            continue;
        struct tls_block block = {module, .size = segment->p_memsz};
        uint64_t slot, offset;
        if (module->is_program)
            block.from_thread_pointer =
                tls_program_block(thread_pointer, block.size, segment->p_align) - thread_pointer;
        else if (elf_file_thread_local_slot(elf, RELOCATION_TLS_OFFSET, &slot, &offset))
            block.from_thread_pointer = address_space_word(space, module->bias + slot) - offset;
        else if (elf_file_thread_local_slot(elf, RELOCATION_TLS_MODULE, &slot, &offset))
            block.table_index = address_space_word(space, module->bias + slot);
        else if (elf_file_thread_local_slot(elf, RELOCATION_TLS_DESCRIPTOR, &slot, &offset))
            read_tls_descriptor(space, module->bias + slot, offset, &block);
        if (block.from_thread_pointer || block.table_index)
            g_array_append_val(blocks, block);
    }
    return blocks;
}

bool variables_in_thread(struct variables *variables, const struct stopped_thread *thread,
                         uint64_t address, uint64_t bytes, struct variable_place *place)
{
    struct address_space *space = variables->heap->space;
    uint64_t pointer = thread->registers.thread_pointer;
    if (!variables->tls_blocks)
        variables->tls_blocks = find_tls_blocks(space, pointer);
    uint64_t table = address_space_word(space, pointer + TLS_TABLE_OFFSET);
    FOR_EACH_IN (const struct tls_block, block, variables->tls_blocks) {
        uint64_t start =
            block->from_thread_pointer
                ? pointer + block->from_thread_pointer
                : address_space_word(space, table + block->table_index * TLS_TABLE_ENTRY);
        if (address - start < block->size) {
            *place = find(variables, block->module, SYMBOL_THREAD_LOCAL, start, address, bytes);
            return true;
        }
    }
    return false;
}
