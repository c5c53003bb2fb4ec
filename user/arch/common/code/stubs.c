#include "code/stubs.h"

#include <string.h>

#include "base/numbers.h"
#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/decoder.h"
#include "code/known_stubs.h"

#define MAX_ENTRY_CODE 256
#define MAX_CONTEXT_START 128
#define BYTES_BETWEEN_DROPS (16 << 20)

static void search_gap(struct elf_file *file, uint64_t start, uint64_t end, GArray *stubs)
{
    struct cursor gap = elf_file_cursor(file, start);
    gap = cursor_take(&gap, MIN(end - start, cursor_left(&gap)));
    for (const struct known_stub *known = KNOWN_STUBS; known->code; known++) {
        for (const uint8_t *at = gap.next;
             stubs->len < MAX_STUBS && (at = memmem(at, gap.end - at, known->code, known->size));
             at += known->size) {
            uint64_t address = start + (at - gap.next);
            struct unwind_stub stub = {address - known->bytes_before, address + known->size,
                                       known->kind};
            g_array_append_val(stubs, stub);
        }
    }
}

/* makecontext gives a coroutine this function's first byte as its return address. */
static void add_if_context_start(struct elf_file *file, uint64_t start, uint64_t end, GArray *stubs)
{
    size_t size = end - start, available;
    const uint8_t *code =
        size <= MAX_CONTEXT_START ? elf_file_bytes(file, start, &available) : NULL;
    if (code && stubs->len < MAX_STUBS && code_is_context_start(code, MIN(size, available)))
        g_array_append_vals(stubs, &(struct unwind_stub){start - 1, start, RULE_OUTERMOST}, 1);
}

static void search_segment(struct elf_file *file, const Elf64_Phdr *segment, GArray *stubs)
{
    const struct cfi_source *source = &eh_frame_of(file)->source;
    uint64_t searched = segment->p_vaddr, end = searched + segment->p_filesz;
    for (uint64_t i = 0; i < source->table_count; i++) {
        uint64_t from, to;
        if (!eh_frame_bounds(source, i, &from, &to) || from < searched || from >= end)
            continue;
        search_gap(file, searched, from, stubs);
        add_if_context_start(file, from, to, stubs);
        if (to / BYTES_BETWEEN_DROPS != searched / BYTES_BETWEEN_DROPS)
            elf_file_drop_pages(file);
        searched = to;
    }
    if (searched < end)
        search_gap(file, searched, end, stubs);
}

/* It runs straight on through its calls: the loader's makes one to run the constructors. */
static void add_entry_code(struct elf_file *file, GArray *stubs)
{
    const struct cfi_source *source = &eh_frame_of(file)->source;
    struct unwind_stub stub = {file->entry, file->entry, RULE_OUTERMOST};
    struct cfi_fde fde;
    struct instruction instruction;
    while (stub.start && stub.end - stub.start < MAX_ENTRY_CODE &&
           !cfi_find_fde(source, stub.end, &fde) &&
           instruction_decode(file, stub.end, &instruction)) {
        stub.end += instruction.size;
        if (!instruction_falls_through(&instruction))
            break;
    }
    if (stub.end > stub.start)
        g_array_append_val(stubs, stub);
}

/* Every goroutine returns into it. */
static void add_if_go_exit(const struct elf_function *function, void *context)
{
    GArray *stubs = context;
    if (stubs->len < MAX_STUBS && (!strcmp(function->name, "runtime.goexit.abi0") ||
                                   !strcmp(function->name, "runtime.goexit")))
        g_array_append_vals(stubs,
                            &(struct unwind_stub){function->address,
                                                  function->address + function->size,
                                                  RULE_OUTERMOST},
                            1);
}

static int compare_starts(const void *left, const void *right)
{
    const struct unwind_stub *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

GArray *unwind_stubs_find(struct elf_file *file)
{
    GArray *stubs = g_datalist_get_data(&file->derived, "stubs");
    if (stubs)
        return g_array_ref(stubs);
    stubs = g_array_new(false, false, sizeof(struct unwind_stub));
    add_entry_code(file, stubs);
    for (size_t i = 0; i < file->segment_count; i++) {
        if (file->segments[i].p_type != PT_LOAD || !(file->segments[i].p_flags & PF_X))
            continue;
        search_segment(file, &file->segments[i], stubs);
        known_stubs_add_others(file, &file->segments[i], stubs);
    }
    if (elf_file_is_go(file))
        elf_file_each_function(file, add_if_go_exit, stubs);
    elf_file_drop_pages(file);
    g_array_sort(stubs, compare_starts);
    g_datalist_set_data_full(&file->derived, "stubs", stubs, (GDestroyNotify)g_array_unref);
    return g_array_ref(stubs);
}
