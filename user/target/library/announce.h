/* The library's way to the probed functions of announcement.h. */
#pragma once

#include <stddef.h>

#include "abi/announcement.h"
#include "machine/constants.h"

#define EXPORTED __attribute__((visibility("default")))

/* BPF cannot read a page that the process has not touched yet, as a literal's often is. */
static inline const char *paged_in(const char *text)
{
    if (!text || text == UNKNOWN_TEXT)
        return text;
    size_t on_first_page = PAGE_BYTES - (uintptr_t)text % PAGE_BYTES;
    const volatile char *letters = text;
    for (size_t i = 0; letters[i] && i < on_first_page; i++)
        continue;
    return text;
}

static inline void announce_text(enum announcement what, enum announcer by, const char *text,
                                 uint64_t id)
{
    memtrace_announce(what, by, paged_in(text), id, 0, 0);
}

static inline void announce_end(enum announcement what, enum announcer by, uint64_t id)
{
    memtrace_announce_stackless(what, by, NULL, id, 0, 0);
}
