#include "snapshot/native/file_dwarf.h"

#include "snapshot/native/file_symbols.h"

/* The most DWARF that is read for each byte that it names. */
#define DWARF_BYTES_PER_BYTE 64

struct kept_dwarf {
    struct file_dwarf dwarf;
    uint64_t size; /* of its entries; 0 if there is none, or it cannot be read */
};

static G_DEFINE_QUARK(file_dwarf, file_dwarf)

    static void free_dwarf(void *pointer)
{
    struct kept_dwarf *kept = pointer;
    g_clear_pointer(&kept->dwarf.types, dwarf_types_free);
    g_clear_pointer(&kept->dwarf.globals, dwarf_globals_free);
    dwarf_index_free(kept->dwarf.index);
    g_free(kept);
}

const struct file_dwarf *file_dwarf_get(struct module_file *file, uint64_t bytes)
{
    struct kept_dwarf *kept = g_datalist_id_get_data(&file->learnt, file_dwarf_quark());
    if (!kept) {
        kept = g_new(struct kept_dwarf, 1);
        *kept = (struct kept_dwarf){.size = dwarf_entries_size(file_with_debug_data(file))};
        g_datalist_id_set_data_full(&file->learnt, file_dwarf_quark(), kept, free_dwarf);
    }
    struct file_dwarf *dwarf = &kept->dwarf;
    if (dwarf->index)
        return dwarf;
    if (!kept->size || bytes < kept->size / DWARF_BYTES_PER_BYTE)
        return NULL;
    dwarf->index = dwarf_index_open(file_with_debug_data(file), &file->search, DWARF_FOR_DATA);
    if (!dwarf->index) {
        kept->size = 0;
        return NULL;
    }
    dwarf->globals = dwarf_globals_new(dwarf->index);
    dwarf->types = dwarf_types_new(dwarf->index, dwarf->globals);
    return dwarf;
}
