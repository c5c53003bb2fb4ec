/* Unwind rules for code that was built without .eh_frame entries, from .debug_frame. */
#pragma once

#include "binary/eh_frame.h"

/*
 * A copy of the file's .eh_frame and table, with what .debug_frame adds, its own or its debug
 * file's. NULL if that adds nothing. Worked out once, and lasts as long as the file.
 */
const struct cfi_source *debug_frame_merged(struct elf_file *file);
/* That, or else .eh_frame alone: all that a stack walk has to go by. */
const struct cfi_source *unwind_source_of(struct elf_file *file);
