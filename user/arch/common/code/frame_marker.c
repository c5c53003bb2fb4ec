#include "code/frame_marker.h"

#include <stdlib.h>

#include "binary/eh_frame.h"
#include "binary/elf_layout.h"
#include "code/saved_slots.h"

struct row_search {
    unwind_rule rule;
    uint64_t found;
};

static bool seek_rule(uint64_t start, G_GNUC_UNUSED uint64_t end, unwind_rule rule, void *context)
{
    struct row_search *search = context;
    if (rule == search->rule)
        search->found = start;
    return !search->found;
}

static bool saves_only_record(Dwarf_CFI *cfi, uint64_t address)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    for (int reg = 0; reg < DWARF_RA; reg++) {
        uint32_t slot;
        if (reg != DWARF_BP && reg != DWARF_SP && (!read_saved_slot(frame, reg, &slot) || slot))
            return false;
    }
    return true;
}

static void forget_if_named(const struct elf_function *function, void *address)
{
    if (*(uint64_t *)address - function->address < function->size)
        *(uint64_t *)address = 0;
}

static uint64_t seek_marker(struct elf_file *file, enum rule_kind kind)
{
    const struct cfi_source *source = &eh_frame_of(file)->source;
    g_autoptr(Dwarf_CFI) cfi = dwarf_getcfi_elf(file->elf);
    uint64_t best = 0, nameless = 0;
    for (uint64_t i = 0; cfi && !nameless && i < source->table_count; i++) {
        struct cfi_fde fde;
        struct row_search search = {rule_make(kind, 16, 16, 8), 0};
        if (cfi_table_fde(source, i, &fde))
            cfi_each_row(&fde, seek_rule, &search);
        if (!search.found || !saves_only_record(cfi, search.found))
            continue;
        best = nameless = search.found + 1;
        elf_file_each_function(file, forget_if_named, &nameless);
    }
    return best;
}

uint64_t frame_marker_find(struct elf_file *file, enum rule_kind kind)
{
    const char *key = kind == RULE_SP ? "sp marker" : "bp marker";
    uint64_t *known = g_datalist_get_data(&file->derived, key);
    if (!known) {
        known = g_new(uint64_t, 1);
        *known = seek_marker(file, kind);
        g_datalist_set_data_full(&file->derived, key, known, g_free);
    }
    return *known;
}
