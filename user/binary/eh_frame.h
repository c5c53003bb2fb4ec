/* Where a file keeps its .eh_frame, in the form that unwind/cfi.h reads. */
#pragma once

#include "binary/elf_file.h"
#include "unwind/cfi.h"

struct eh_frame {
    struct cfi_source source; /* with an empty table if the file has no entries */
    /* The ELF address of the table; 0 if the file has none, and it was built here. */
    uint64_t table_address;
};

/* Worked out once, and lasts as long as the file. */
const struct eh_frame *eh_frame_of(struct elf_file *file);
/* For an array of struct cfi_table_entry. */
void eh_frame_sort_table(GArray *table);

/* As cfi_table_fde(), for the bounds alone. It does not read the CIE of a usual entry. */
bool eh_frame_bounds(const struct cfi_source *source, uint64_t index, uint64_t *start,
                     uint64_t *end);
