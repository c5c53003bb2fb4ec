#include "snapshot/native/file_dwarf.h"

#include "snapshot/native/file_symbols.h"

/* The most DWARF that is read for each byte that it names. */
#define DWARF_BYTES_PER_BYTE 64

struct kept_dwarf {
    struct file_dwarf dwarf;
    struct elf_file *elf; /* that has it; NULL until that has been sought */
    unsigned holders, openings;
    uint64_t size; /* of its entries; 0 if there are none, or they cannot be read */
};

static G_DEFINE_QUARK(file_dwarf, file_dwarf)

    static void close_dwarf(struct file_dwarf *dwarf)
{
    g_clear_pointer(&dwarf->types, dwarf_types_free);
    g_clear_pointer(&dwarf->globals, dwarf_globals_free);
    g_clear_pointer(&dwarf->index, dwarf_index_free);
}

static void free_kept(void *pointer)
{
    struct kept_dwarf *kept = pointer;
    close_dwarf(&kept->dwarf);
    g_clear_pointer(&kept->elf, elf_file_unref);
    g_free(kept);
}

static struct kept_dwarf *kept_for(struct module_file *file)
{
    struct kept_dwarf *kept = g_datalist_id_get_data(&file->learnt, file_dwarf_quark());
    if (!kept) {
        kept = g_new0(struct kept_dwarf, 1);
        g_datalist_id_set_data_full(&file->learnt, file_dwarf_quark(), kept, free_kept);
    }
    return kept;
}

void file_dwarf_hold(struct module_file *file)
{
    kept_for(file)->holders++;
}

void file_dwarf_release(struct module_file *file)
{
    struct kept_dwarf *kept = kept_for(file);
    if (!--kept->holders && kept->openings == 1)
        close_dwarf(&kept->dwarf);
}

const struct file_dwarf *file_dwarf_get(struct module_file *file, uint64_t bytes)
{
    struct kept_dwarf *kept = kept_for(file);
    struct file_dwarf *dwarf = &kept->dwarf;
    if (dwarf->index)
        return dwarf;
    if (!kept->elf) {
        kept->elf = elf_file_ref(file_with_debug_data(file));
        kept->size = dwarf_entries_size(kept->elf);
    }
    if (!kept->size || bytes < kept->size / DWARF_BYTES_PER_BYTE)
        return NULL;
    kept->openings++;
    dwarf->index = dwarf_index_open(kept->elf, &file->search, DWARF_FOR_DATA);
    if (!dwarf->index) {
        kept->size = 0;
        return NULL;
    }
    dwarf->globals = dwarf_globals_new(dwarf->index);
    dwarf->types = dwarf_types_new(dwarf->index, dwarf->globals);
    return dwarf;
}
