/* Writes a file whole or not at all. */
#pragma once

#include "base/error.h"
#include "base/table.h"

typedef void tables_writer(FILE *stream, const GPtrArray *tables);

/* Whatever had that name is replaced, and a symbolic link is never followed. */
bool output_file_write(const char *path, tables_writer *write, const GPtrArray *tables,
                       GError **error);

/* A new, empty file, which takes the wanted name once it is complete. */
struct draft {
    const char *path;
    FILE *stream; /* its errors need no check */
};

typedef bool draft_filler(const struct draft *draft, void *context, GError **error);

/* The same for any content. */
bool output_file_fill(const char *path, draft_filler *fill, void *context, GError **error);
/* Removes the draft that is being filled, if any, before a sudden exit. Allocates nothing. */
void output_file_abandon(void);
