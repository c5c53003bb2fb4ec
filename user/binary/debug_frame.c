#include "binary/debug_frame.h"

#include "base/address_map.h"
#include "base/units.h"
#include "binary/debug_files.h"
#include "binary/dwarf_sections.h"
#include "binary/elf_layout.h"

#define MAX_BYTES (64 * MIB)

/* .debug_frame's entries are rewritten as .eh_frame's, so that one reader serves both. */
struct merger {
    const struct cfi_source *own;
    GByteArray *frames;
    GArray *table;
    struct address_map *cies; /* from the offset in .debug_frame to the one in `frames` */
};

static void add_to_table(struct merger *merger, uint64_t start, uint64_t offset)
{
    int64_t distance = (int64_t)(start - merger->own->frames_address);
    struct cfi_table_entry entry = {(int32_t)distance, (int32_t)offset};
    if (entry.start == distance)
        g_array_append_val(merger->table, entry);
}

/* They keep their offsets, on which their addresses depend. */
static void copy_own_entries(struct merger *merger)
{
    const struct cfi_source *own = merger->own;
    uint64_t size = 0;
    for (uint64_t i = 0; i < own->table_count; i++) {
        struct cfi_fde fde;
        if (!cfi_table_fde(own, i, &fde) || fde.next_offset > MAX_BYTES)
            continue;
        add_to_table(merger, fde.start,
                     own->table_base + (uint64_t)own->table[i].fde - own->frames_address);
        size = MAX(size, fde.next_offset);
    }
    g_byte_array_append(merger->frames, own->frames, size);
}

static void append_entry(GByteArray *frames, uint32_t id, struct cursor head, struct cursor rest)
{
    uint32_t header[] = {sizeof id + cursor_left(&head) + cursor_left(&rest), id};
    g_byte_array_append(frames, (const uint8_t *)header, sizeof header);
    g_byte_array_append(frames, head.next, cursor_left(&head));
    g_byte_array_append(frames, rest.next, cursor_left(&rest));
}

static void add_cie(struct merger *merger, uint64_t offset, struct cursor cie)
{
    static const uint8_t plain[] = {3, '\0'}; /* the version, and no augmentation */
    uint8_t version = cursor_byte(&cie);
    /* Version 4 adds the sizes of an address and a segment. */
    if (cursor_byte(&cie) || (version >= 4 && cursor_unsigned(&cie, 2) != sizeof(uint64_t)))
        return;
    bool added;
    *(uint32_t *)address_map_insert(merger->cies, offset, &added) = merger->frames->len;
    append_entry(merger->frames, 0, cursor_over(plain, sizeof plain), cie);
}

static bool add_fde(struct merger *merger, uint64_t cie_offset, struct cursor fde)
{
    const uint32_t *cie = address_map_find(merger->cies, cie_offset);
    struct cursor head = cursor_take(&fde, sizeof(uint64_t)), address = head;
    uint64_t start = cursor_unsigned(&address, sizeof(uint64_t));
    /* Linkers leave the code that they discarded at address 0 or 1. */
    if (!cie || start <= 1 || cfi_find_fde(merger->own, start, &(struct cfi_fde){0}))
        return false;
    add_to_table(merger, start, merger->frames->len);
    append_entry(merger->frames, merger->frames->len + sizeof(uint32_t) - *cie, head, fde);
    return true;
}

static bool add_entries(struct merger *merger, struct cursor section)
{
    bool has_added = false;
    for (const uint8_t *first = section.next; cursor_left(&section);) {
        uint64_t offset = section.next - first, length = cursor_unsigned(&section, 4);
        unsigned id_size = length == UINT32_MAX ? 8 : 4;
        struct cursor entry =
            cursor_take(&section, id_size == 8 ? cursor_unsigned(&section, 8) : length);
        int64_t id = cursor_signed(&entry, id_size);
        if (id == -1)
            add_cie(merger, offset, entry);
        else
            has_added |= add_fde(merger, id, entry);
    }
    return has_added;
}

static GBytes *read_section(const struct elf_file *file)
{
    /*
     * Go's rules end where it changes stacks, and all its code keeps frame pointers. But on arm64,
     * older versions leave those stale when they move a stack.
     */
    if (elf_file_is_go(file) && FRAME_RECORD_IS_AT_TOP)
        return NULL;
    if (elf_section_named(file, ".debug_frame") || elf_section_named(file, ".debug_info"))
        return elf_section_unpack(file, ".debug_frame", MAX_BYTES);
    OWNED(elf_file) *debug_file = debug_file_for(file, &(struct debug_search){-1, NULL});
    return debug_file ? elf_section_unpack(debug_file, ".debug_frame", MAX_BYTES) : NULL;
}

static void merge(struct elf_file *file, struct cfi_source *merged)
{
    g_autoptr(GBytes) section = read_section(file);
    if (!section)
        return;
    g_autoptr(GByteArray) frames = g_byte_array_new();
    g_autoptr(GArray) table = g_array_new(false, false, sizeof(struct cfi_table_entry));
    OWNED(address_map) *cies = address_map_new(sizeof(uint32_t));
    struct merger merger = {&eh_frame_of(file)->source, frames, table, cies};
    copy_own_entries(&merger);
    if (!add_entries(&merger,
                     cursor_over(g_bytes_get_data(section, NULL), g_bytes_get_size(section))))
        return;
    eh_frame_sort_table(table);
    merged->frames_address = merged->table_base = merger.own->frames_address;
    merged->frames_size = frames->len;
    merged->frames = g_byte_array_steal(frames, NULL);
    merged->table_count = table->len;
    merged->table = g_array_steal(table, NULL);
}

static void merged_free(void *data)
{
    struct cfi_source *merged = data;
    g_free((void *)merged->frames);
    g_free((void *)merged->table);
    g_free(merged);
}

const struct cfi_source *debug_frame_merged(struct elf_file *file)
{
    struct cfi_source *merged = g_datalist_get_data(&file->derived, "debug_frame");
    if (!merged) {
        merged = g_new0(struct cfi_source, 1);
        merge(file, merged);
        g_datalist_set_data_full(&file->derived, "debug_frame", merged, merged_free);
    }
    return merged->table_count ? merged : NULL;
}

const struct cfi_source *unwind_source_of(struct elf_file *file)
{
    return debug_frame_merged(file) ?: &eh_frame_of(file)->source;
}
