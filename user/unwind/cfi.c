/* Finds and parses entries. cfi_rows.c runs their instructions. */
#include "unwind/cfi.h"

#include <dwarf.h>

#define POINTER_FORMAT 0x0f
/* Real ones take under 64 bytes. Many FDEs share a CIE, so a huge one would cost each of them. */
#define MAX_CIE_SIZE 256

struct fde_layout {
    uint8_t address_encoding, lsda_encoding;
    bool has_augmentation;
};

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    unsigned format = encoding & POINTER_FORMAT;
    switch (format) {
    case DW_EH_PE_absptr:
        return cursor_unsigned(cursor, 8);
    case DW_EH_PE_udata2 ... DW_EH_PE_udata8:
        return cursor_unsigned(cursor, 2U << (format - DW_EH_PE_udata2));
    case DW_EH_PE_sdata2 ... DW_EH_PE_sdata8:
        return (uint64_t)cursor_signed(cursor, 2U << (format - DW_EH_PE_sdata2));
    case DW_EH_PE_uleb128:
        return cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb128(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* `here` is the address of the cursor's next byte. */
static uint64_t read_address(struct cursor *cursor, uint8_t encoding, uint64_t here)
{
    uint64_t value = read_number(cursor, encoding);
    unsigned relation = encoding & ~POINTER_FORMAT;
    if (relation == DW_EH_PE_pcrel)
        return here + value;
    if (relation)
        cursor_fail(cursor);
    return value;
}

bool cfi_read_header(struct cfi_source *source, const uint8_t *header, uint64_t size,
                     uint64_t address)
{
    struct cursor cursor = cursor_over(header, size);
    uint8_t version = cursor_byte(&cursor);
    uint8_t frames_encoding = cursor_byte(&cursor);
    uint8_t count_encoding = cursor_byte(&cursor);
    uint8_t table_encoding = cursor_byte(&cursor);
    source->frames_address = read_address(&cursor, frames_encoding, address + 4);
    uint64_t count = read_number(&cursor, count_encoding);
    if (cursor.failed || version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        count > cursor_left(&cursor) / sizeof *source->table ||
        (uintptr_t)cursor.next % _Alignof(struct cfi_table_entry))
        return false;
    source->table = (const struct cfi_table_entry *)cursor.next;
    source->table_count = count;
    source->table_base = address;
    return true;
}

/* What follows the entry's length. Empty at the terminator, and where the length is wrong. */
static struct cursor entry_at(const struct cfi_source *source, uint64_t offset)
{
    struct cursor cursor = cursor_over(source->frames, source->frames_size);
    cursor_skip(&cursor, offset);
    uint64_t length = cursor_unsigned(&cursor, 4);
    if (length == UINT32_MAX)
        length = cursor_unsigned(&cursor, 8);
    return cursor_take(&cursor, length);
}

static bool read_augmentation(struct cursor letters, struct cursor data, struct cfi_fde *fde,
                              struct fde_layout *layout)
{
    for (uint8_t letter; (letter = cursor_byte(&letters));) {
        if (letter == 'R')
            layout->address_encoding = cursor_byte(&data);
        else if (letter == 'L')
            layout->lsda_encoding = cursor_byte(&data);
        else if (letter == 'P')
            read_number(&data, cursor_byte(&data));
        else if (letter == 'S')
            fde->is_signal_frame = true;
        else if (letter != 'B' && letter != 'G') /* arm64: signed with key B; a tagged stack */
            return false;
    }
    return !data.failed;
}

static bool read_cie(struct cursor cie, struct cfi_fde *fde, struct fde_layout *layout)
{
    if (cursor_left(&cie) > MAX_CIE_SIZE || cursor_unsigned(&cie, 4) != 0)
        return false;
    uint8_t version = cursor_byte(&cie);
    struct cursor letters = cie;
    while (cursor_byte(&cie))
        continue;
    fde->code_alignment = cursor_uleb128(&cie);
    fde->data_alignment = cursor_sleb128(&cie);
    cursor_uleb128(&cie); /* the return address column, which the ABI fixes */
    fde->is_signal_frame = false;

    uint8_t first_letter = cursor_byte(&letters);
    *layout = (struct fde_layout){DW_EH_PE_absptr, DW_EH_PE_omit, first_letter == 'z'};
    if (layout->has_augmentation &&
        !read_augmentation(letters, cursor_take(&cie, cursor_uleb128(&cie)), fde, layout))
        return false;
    fde->initial_instructions = cie;
    return !cie.failed && (version == 1 || version == 3) &&
           (layout->has_augmentation || !first_letter);
}

static bool read_fde(const struct cfi_source *source, struct cursor entry, struct cfi_fde *fde)
{
    uint64_t offset = (uint64_t)(entry.next - source->frames);
    uint64_t cie_distance = cursor_unsigned(&entry, 4);
    struct fde_layout layout;
    if (!cie_distance || !read_cie(entry_at(source, offset - cie_distance), fde, &layout))
        return false;
    fde->start = read_address(&entry, layout.address_encoding, source->frames_address + offset + 4);
    fde->end = fde->start + read_number(&entry, layout.address_encoding);
    struct cursor data = cursor_take(&entry, layout.has_augmentation ? cursor_uleb128(&entry) : 0);
    fde->has_lsda =
        layout.lsda_encoding != DW_EH_PE_omit && read_number(&data, layout.lsda_encoding);
    fde->instructions = entry;
    fde->next_offset = (uint64_t)(entry.end - source->frames);
    return !entry.failed && fde->start < fde->end;
}

bool cfi_scan_fde(const struct cfi_source *source, uint64_t *offset, struct cfi_fde *fde)
{
    for (;;) {
        struct cursor entry = entry_at(source, *offset);
        if (!cursor_left(&entry))
            return false;
        if (read_fde(source, entry, fde))
            return true;
        *offset = (uint64_t)(entry.end - source->frames);
    }
}

static uint64_t table_start(const struct cfi_source *source, uint64_t index)
{
    return source->table_base + (uint64_t)source->table[index].start;
}

bool cfi_table_fde(const struct cfi_source *source, uint64_t index, struct cfi_fde *fde)
{
    if (index >= source->table_count)
        return false;
    uint64_t address = source->table_base + (uint64_t)source->table[index].fde;
    if (!read_fde(source, entry_at(source, address - source->frames_address), fde))
        return false;
    if (index + 1 < source->table_count && fde->end > table_start(source, index + 1))
        fde->end = table_start(source, index + 1);
    return fde->start == table_start(source, index) && fde->start < fde->end;
}

bool cfi_find_fde(const struct cfi_source *source, uint64_t address, struct cfi_fde *fde)
{
    uint64_t low = 0, high = source->table_count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (table_start(source, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && cfi_table_fde(source, low - 1, fde) && address < fde->end;
}

struct rule_query {
    uint64_t address;
    unwind_rule rule;
};

static bool keep_until_found(uint64_t start, uint64_t end, unwind_rule rule, void *context)
{
    (void)start;
    struct rule_query *query = context;
    query->rule = rule;
    return end <= query->address;
}

unwind_rule cfi_fde_rule_at(const struct cfi_fde *fde, uint64_t address)
{
    struct rule_query query = {address, RULE_MISSING};
    cfi_each_row(fde, keep_until_found, &query);
    return query.rule;
}

unwind_rule cfi_rule_at(const struct cfi_source *source, uint64_t address)
{
    struct cfi_fde fde;
    return cfi_find_fde(source, address, &fde) ? cfi_fde_rule_at(&fde, address) : RULE_MISSING;
}
