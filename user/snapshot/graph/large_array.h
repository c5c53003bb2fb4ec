/* Arrays with an element for each block or pointer. Huge pages make random access to them quick. */
#pragma once

#include <glib.h>
#include <sys/mman.h>

#include "base/units.h"
#include "machine/constants.h"

static inline void *prefer_huge_pages(void *array, size_t size)
{
    size_t offset = (uintptr_t)array % PAGE_BYTES;
    if (size >= 8 * MIB)
        madvise((char *)array - offset, offset + size, MADV_HUGEPAGE);
    return array;
}

/* Zeroed, for g_free(). */
#define LARGE_ARRAY(type, count) \
    ((type *)prefer_huge_pages(g_new0(type, (size_t)(count) + 1), (size_t)(count) * sizeof(type)))
