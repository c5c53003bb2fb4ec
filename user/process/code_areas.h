/*
 * The executable memory that memtrace has added to a process. It is never unmapped, as a thread may
 * be inside it at any time; a later attach finds it by its header and uses it again.
 */
#pragma once

#include "process/tracee.h"

#define CODE_AREA_MAGIC "memtrace"

struct code_area_header {
    char magic[8];
    uint64_t size;
};

struct code_area {
    uint64_t start, end;
};

/* Whether these bytes, with `room` left in their region, are the start of one. */
bool code_area_begins(const struct code_area_header *header, uint64_t room);
/* struct code_area, for those that the process has already. */
GArray *code_areas_find(const struct tracee *tracee, const GArray *regions);
/* `areas` may be NULL. */
bool code_areas_hold(const GArray *areas, uint64_t address);
