/*
 * A unit's line table, of DWARF 2 to 5, for look-ups by address. libdw keeps every row in 50 bytes
 * and sorts them all; this keeps 12 for each change of line.
 */
#pragma once

#include <stdbool.h>

#include "common/cursor.h"

struct line_sections {
    struct cursor lines, line_strings, strings;
};

struct source_line {
    const char *file; /* or NULL */
    uint32_t line;
};

struct line_table;

/*
 * The one at `offset` in `lines`; it is empty if that is damaged. `unit_folder` may be NULL. It and
 * the sections must outlive the table.
 */
struct line_table *line_table_read(const struct line_sections *sections, uint64_t offset,
                                   const char *unit_folder);
void line_table_free(struct line_table *table);

/* All zero outside the table's code. */
struct source_line line_table_find(struct line_table *table, uint64_t address);
/* With its folder, which may be relative to the unit's; NULL if there is no such file. */
const char *line_table_file(struct line_table *table, uint64_t number);
