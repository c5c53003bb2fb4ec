/* NVTX's three forms of text, as UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/announcement.h"

struct text_buffer {
    char letters[MAX_ANNOUNCED_TEXT + 1];
};

/* Returns the buffer's letters, or NULL for NULL. */
const char *narrowed(const wchar_t *wide, struct text_buffer *buffer);

/* Kept in the process, so that a forked child and a later attach know them too. */
void remember_text(uint64_t handle, const char *text);
/* UNKNOWN_TEXT if it was never registered, or there was no room. */
const char *remembered_text(uint64_t handle);
