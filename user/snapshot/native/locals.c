#include "snapshot/native/locals.h"

#include <string.h>

#include "base/address_map.h"
#include "binary/demangle.h"
#include "binary/dwarf_locals.h"
#include "snapshot/native/file_dwarf.h"
#include "snapshot/native/file_symbols.h"
#include "snapshot/native/type_name.h"
#include "snapshot/roots/frames.h"

#define MAX_NAMED_FRAMES 1024
#define MAX_READ_WORDS (4 << 20)

struct locals {
    struct heap *heap;
    struct shapes *shapes;
    struct address_map *by_block; /* struct local */
    uint64_t words_left;
};

struct named_frame {
    struct unwound_frame registers;
    uint64_t cfa;
    const struct loaded_module *module;
    uint64_t address; /* in the module's file */
    struct address_space *space;
};

static void add_pointer(struct locals *locals, uint64_t pointer, struct variable_place place)
{
    pointer = data_address(pointer);
    const struct heap_block *block =
        is_user_address(pointer) ? heap_block_at(locals->heap, pointer) : NULL;
    bool added = false;
    struct local *local =
        block ? address_map_insert(locals->by_block, block->address, &added) : NULL;
    if (added)
        *local = (struct local){place, pointed_word(block, pointer)};
}

static void add_memory(struct locals *locals, uint64_t start, uint64_t size,
                       struct variable_place place)
{
    for (uint64_t at = 0; at + 8 <= size && locals->words_left; at += 8, place.offset += 8) {
        locals->words_left--;
        add_pointer(locals, address_space_word(locals->heap->space, start + at), place);
    }
}

static bool read_register(void *frame, uint64_t number, uint64_t *value)
{
    return frames_register(&((struct named_frame *)frame)->registers, number, value);
}

static uint64_t read_word(void *frame, uint64_t address)
{
    return address_space_word(((struct named_frame *)frame)->space, address);
}

/* As "Server::run()"; NULL for a library's function, whose variables mean nothing to its user. */
static char *function_label(const char *name, bool is_rust)
{
    if (type_name_is_librarys(name, is_rust) || g_str_has_prefix(name, "__") ||
        g_str_equal(name, "_start"))
        return NULL;
    g_autofree char *bare = type_name_bare_symbol(name);
    return g_strconcat(bare, g_str_has_suffix(bare, ")") ? "" : "()", NULL);
}

static void add_variables(struct locals *locals, struct named_frame *frame,
                          const struct file_dwarf *dwarf)
{
    g_autoptr(GArray) pieces =
        dwarf_locals_at(dwarf->index, frame->address,
                        &(struct frame_access){frame->cfa, read_register, read_word, frame});
    FOR_EACH_IN (struct local_piece, piece, pieces) {
        const char *name = dwarf_diename(&piece->variable);
        const char *function = dwarf_diename(&piece->function);
        if (!name || !function || g_str_has_prefix(name, "__"))
            continue;
        struct data_type *type = dwarf_types_of(dwarf->types, &piece->variable);
        g_autofree char *whole = dwarf_index_qualify(dwarf->index, piece->function, function);
        g_autofree char *label = function_label(whole, type->is_rust);
        if (!label || type->kind == DATA_SCALAR)
            continue;
        g_autofree char *text = g_strconcat(label, ":", name, NULL);
        struct variable_place place = {g_intern_string(text),
                                       shapes_add(locals->shapes, LAYOUT_VARIABLE, type),
                                       .offset = piece->offset};
        if (piece->is_in_memory)
            add_memory(locals, piece->value, piece->size ?: type->size, place);
        else
            add_pointer(locals, piece->value, place);
    }
}

static void add_frame(struct locals *locals, const struct named_frame *frame)
{
    const struct elf_function *symbol =
        file_symbol_at(frame->module->file, SYMBOL_FUNCTION, frame->address);
    g_autofree char *name = symbol ? name_demangle(symbol->name) : NULL;
    bool is_rust = symbol && name_is_mangled(symbol->name) && !strchr(name, '(');
    g_autofree char *label = name ? function_label(name, is_rust) : NULL;
    if (name && !label)
        return;
    g_autofree char *text = label ? g_strdup_printf("[stack of %s]", label) : g_strdup("[stack]");
    struct variable_place place = {.name = g_intern_string(text)};
    for (int i = 0; i < CALLEE_SAVED_REGISTERS; i++)
        add_pointer(locals, frame->registers.saved[i], place);
    add_memory(locals, frame->registers.sp, frame->cfa - frame->registers.sp, place);
}

/* Outermost first, and without the C library's, whose DWARF would be read for every thread. */
static GArray *list_frames(struct address_space *space, const struct stopped_thread *thread)
{
    GArray *frames = g_array_new(false, false, sizeof(struct named_frame));
    struct unwound_frame registers = frames_innermost(thread);
    for (unsigned depth = 0; depth < MAX_NAMED_FRAMES; depth++) {
        uint64_t address = registers.ip - !registers.is_exact;
        struct named_frame frame = {registers, .module = address_space_module(space, address),
                                    .space = space};
        if (!frames_unwind(space, &registers))
            break;
        frame.cfa = registers.sp;
        if (!frame.module) /* one of memtrace's own */
            continue;
        frame.address = address - frame.module->bias;
        if (!registers.is_exact &&
            !g_str_has_prefix(elf_file_soname(frame.module->file->elf), "libc."))
            g_array_prepend_val(frames, frame);
    }
    return frames;
}

struct locals *locals_new(struct heap *heap, struct shapes *shapes,
                          const struct stopped_thread *thread, uint64_t bytes)
{
    struct locals *locals = g_new(struct locals, 1);
    *locals = (struct locals){heap, shapes, address_map_new(sizeof(struct local)), MAX_READ_WORDS};
    g_autoptr(GArray) frames = list_frames(heap->space, thread);
    FOR_EACH_IN (struct named_frame, frame, frames) {
        const struct file_dwarf *dwarf = file_dwarf_get(frame->module->file, bytes);
        if (dwarf)
            add_variables(locals, frame, dwarf);
    }
    FOR_EACH_IN (const struct named_frame, frame, frames)
        add_frame(locals, frame);
    return locals;
}

void locals_free(struct locals *locals)
{
    address_map_free(locals->by_block);
    g_free(locals);
}

const struct local *locals_find(const struct locals *locals, const struct heap_block *block)
{
    return address_map_find(locals->by_block, block->address);
}
