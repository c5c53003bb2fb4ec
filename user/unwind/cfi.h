/*
 * Reads .eh_frame into rules. Freestanding: no libc, allocation, relocation or writable global.
 * It reads nothing outside the source's two ranges, and takes at most one pass over an entry.
 */
#pragma once

#include "abi/unwind_rule.h"
#include "common/cursor.h"

struct cfi_fde {
    uint64_t start, end;
    bool has_lsda; /* it has exception tables, and so may have landing pads */
    bool is_signal_frame;
    uint64_t next_offset; /* of the entry that follows it in .eh_frame */
    uint64_t code_alignment;
    int64_t data_alignment;
    struct cursor initial_instructions, instructions;
};

/* Fills in the table and `frames_address` from .eh_frame_hdr. False if it has no usable table. */
bool cfi_read_header(struct cfi_source *source, const uint8_t *header, uint64_t size,
                     uint64_t address);

/* The first FDE at or after `*offset` in .eh_frame, which is moved to it. Needs no table. */
bool cfi_scan_fde(const struct cfi_source *source, uint64_t *offset, struct cfi_fde *fde);
/* The FDE of a table entry, cut short where the next entry starts. False if damaged or empty. */
bool cfi_table_fde(const struct cfi_source *source, uint64_t index, struct cfi_fde *fde);
bool cfi_find_fde(const struct cfi_source *source, uint64_t address, struct cfi_fde *fde);

/* RULE_MISSING where no FDE covers the address. */
unwind_rule cfi_rule_at(const struct cfi_source *source, uint64_t address);
/* For an address that the FDE covers. */
unwind_rule cfi_fde_rule_at(const struct cfi_fde *fde, uint64_t address);

/*
 * Visits rows that together cover the FDE, in rising order, until the visitor returns false. None
 * is empty. What follows a damaged instruction is RULE_UNSUPPORTED.
 */
typedef bool cfi_row_visitor(uint64_t start, uint64_t end, unwind_rule rule, void *context);
void cfi_each_row(const struct cfi_fde *fde, cfi_row_visitor *visit, void *context);
