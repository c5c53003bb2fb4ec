#include "code/cfi_writer.h"

#include <dwarf.h>

#include "machine/frame.h"

#define WORD 8

#define APPEND(array, ...) \
    g_byte_array_append(array, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void append_number(GByteArray *out, uint64_t value, guint size)
{
    g_byte_array_append(out, (const uint8_t *)&value, size);
}

static void append_uleb128(GByteArray *out, uint32_t value)
{
    for (; value > 0x7f; value >>= 7)
        APPEND(out, (value & 0x7f) | 0x80);
    APPEND(out, value);
}

struct cfi_writer cfi_writer_new(void)
{
    return (struct cfi_writer){g_byte_array_new(), 0};
}

uint64_t cfi_writer_finish(struct cfi_writer *writer, GByteArray *code, uint64_t base)
{
    guint code_size = code->len;
    while (code->len % WORD)
        APPEND(code, 0);
    while (writer->instructions->len % WORD)
        APPEND(writer->instructions, DW_CFA_nop);

    guint cie = code->len;
    append_number(code, 12, 4);
    append_number(code, 0, 4);
    /* Version 1; no augmentation, so addresses are absolute; the factors 1 and -8. */
    APPEND(code, 1, 0, 1, -WORD & 0x7f, DWARF_RA, DW_CFA_def_cfa, DWARF_SP, CALL_PUSH_BYTES);

    append_number(code, 4 + 2 * WORD + writer->instructions->len, 4);
    append_number(code, code->len - cie, 4);
    append_number(code, base, WORD);
    append_number(code, code_size, WORD);
    g_byte_array_append(code, writer->instructions->data, writer->instructions->len);
    append_number(code, 0, 4);
    g_clear_pointer(&writer->instructions, g_byte_array_unref);
    return base + cie;
}

void cfi_advance_to(struct cfi_writer *writer, guint offset)
{
    guint distance = offset - writer->location;
    writer->location = offset;
    if (distance >= DW_CFA_advance_loc) {
        APPEND(writer->instructions, DW_CFA_advance_loc4);
        append_number(writer->instructions, distance, 4);
    } else if (distance) {
        APPEND(writer->instructions, DW_CFA_advance_loc | distance);
    }
}

void cfi_at_entry(struct cfi_writer *writer)
{
    cfi_define_cfa(writer, DWARF_SP, CALL_PUSH_BYTES);
    cfi_saved_at(writer, DWARF_RA, CALL_PUSH_BYTES);
}

void cfi_stands_for(struct cfi_writer *writer, uint64_t address)
{
    APPEND(writer->instructions, DW_CFA_def_cfa, DWARF_SP, 0, DW_CFA_val_expression, DWARF_RA,
           1 + WORD, DW_OP_const8u);
    /* An unwinder looks up the byte before a return address. */
    append_number(writer->instructions, address + 1, WORD);
}

void cfi_define_cfa(struct cfi_writer *writer, uint8_t reg, uint32_t offset)
{
    APPEND(writer->instructions, DW_CFA_def_cfa, reg);
    append_uleb128(writer->instructions, offset);
}

void cfi_saved_at(struct cfi_writer *writer, uint8_t reg, uint32_t slot)
{
    APPEND(writer->instructions, (slot ? DW_CFA_offset : DW_CFA_restore) | reg);
    if (slot)
        append_uleb128(writer->instructions, slot / WORD);
}

void cfi_toggle_signing(struct cfi_writer *writer)
{
    APPEND(writer->instructions, DW_CFA_AARCH64_negate_ra_state);
}
