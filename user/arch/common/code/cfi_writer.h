/* Writes the .eh_frame of generated code: one CIE, and one FDE for all of the code. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct cfi_writer {
    GByteArray *instructions;
    guint location;
};

struct cfi_writer cfi_writer_new(void);
/* Appends the section to `code`, which will lie at `base`. Returns the section's address. */
uint64_t cfi_writer_finish(struct cfi_writer *writer, GByteArray *code, uint64_t base);

/* The rules that follow hold from this offset in the code, which may not go back. */
void cfi_advance_to(struct cfi_writer *writer, guint offset);
/* As at a function's entry, for the CFA and the return address. */
void cfi_at_entry(struct cfi_writer *writer);
/* The registers are what they would be at that instruction, whose own rules then apply. */
void cfi_stands_for(struct cfi_writer *writer, uint64_t address);

/* Registers have their DWARF numbers. */
void cfi_define_cfa(struct cfi_writer *writer, uint8_t reg, uint32_t offset);
/* `slot` is in bytes below the CFA; 0 if the register has its caller's value. */
void cfi_saved_at(struct cfi_writer *writer, uint8_t reg, uint32_t slot);
/* arm64's: the return address has just been signed, or is no longer. */
void cfi_toggle_signing(struct cfi_writer *writer);
