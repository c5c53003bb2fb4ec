/* Writes a file whole or not at all. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

/* A new, empty file, which takes the wanted name once it is complete. */
struct draft {
    const char *path;
    FILE *stream; /* its errors need no check */
};

typedef bool draft_filler(const struct draft *draft, void *context, GError **error);

/* Whatever had that name is replaced, and a symbolic link is never followed. */
bool output_file_fill(const char *path, draft_filler *fill, void *context, GError **error);
/* Removes the draft that is being filled, if any, before a sudden exit. Allocates nothing. */
void output_file_abandon(void);
