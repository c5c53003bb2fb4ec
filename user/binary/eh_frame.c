#include "binary/eh_frame.h"

#include <gelf.h>

#include "base/numbers.h"
#include "binary/elf_layout.h"

static bool use_header(const struct elf_file *file, struct eh_frame *frame)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    struct cfi_source *source = &frame->source;
    struct cursor header = elf_file_cursor(file, segment->p_vaddr);
    if (!cfi_read_header(source, header.next, cursor_left(&header), segment->p_vaddr))
        return false;
    /* The header gives no size, so the segment is the bound. */
    struct cursor frames = elf_file_cursor(file, source->frames_address);
    source->frames = frames.next;
    source->frames_size = cursor_left(&frames);
    frame->table_address = segment->p_vaddr + ((const uint8_t *)source->table - header.next);
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct cfi_table_entry *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void eh_frame_sort_table(GArray *table)
{
    g_array_sort(table, compare_starts);
}

static void build_table(const struct elf_file *file, struct cfi_source *source)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_section_named(file, ".eh_frame"), &section))
        return;
    struct cursor frames = elf_file_cursor(file, section.sh_addr);
    source->frames = frames.next;
    source->frames_size = MIN(section.sh_size, cursor_left(&frames));
    source->frames_address = source->table_base = section.sh_addr;

    GArray *table = g_array_new(false, false, sizeof(struct cfi_table_entry));
    struct cfi_fde fde;
    for (uint64_t offset = 0; cfi_scan_fde(source, &offset, &fde); offset = fde.next_offset) {
        int64_t start = (int64_t)(fde.start - source->table_base);
        struct cfi_table_entry entry = {(int32_t)start, (int32_t)offset};
        if (entry.start == start)
            g_array_append_val(table, entry);
    }
    eh_frame_sort_table(table);
    source->table_count = table->len;
    source->table = (const struct cfi_table_entry *)g_array_free(table, false);
}

static void eh_frame_free(void *data)
{
    struct eh_frame *frame = data;
    if (!frame->table_address)
        g_free((void *)frame->source.table);
    g_free(frame);
}

const struct eh_frame *eh_frame_of(struct elf_file *file)
{
    struct eh_frame *frame = g_datalist_get_data(&file->derived, "eh_frame");
    if (frame)
        return frame;
    frame = g_new0(struct eh_frame, 1);
    if (!use_header(file, frame))
        build_table(file, &frame->source);
    g_datalist_set_data_full(&file->derived, "eh_frame", frame, eh_frame_free);
    return frame;
}

bool eh_frame_bounds(const struct cfi_source *source, uint64_t index, uint64_t *start,
                     uint64_t *end)
{
    /* Usually a length, the CIE's distance, a relative address and a size, in 4 bytes each. */
    uint64_t fields = source->table_base + (uint64_t)source->table[index].fde + 8;
    struct cursor entry = cursor_over(source->frames, source->frames_size);
    cursor_skip(&entry, fields - source->frames_address);
    *start = fields + cursor_signed(&entry, 4);
    int64_t size = cursor_signed(&entry, 4);
    *end = *start + size;
    if (size > 0 && index + 1 < source->table_count &&
        *start == source->table_base + (uint64_t)source->table[index].start &&
        *end <= source->table_base + (uint64_t)source->table[index + 1].start)
        return true;

    struct cfi_fde fde;
    if (!cfi_table_fde(source, index, &fde))
        return false;
    *start = fde.start;
    *end = fde.end;
    return true;
}
