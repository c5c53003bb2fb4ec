/*
 * The executable memory that memtrace adds to a process. It is never unmapped, as a thread may be
 * inside it at any time; a later attach finds it and uses it again.
 */
#pragma once

#include "collect/engine/ptrace/injection.h"

struct code_area {
    uint64_t start, end;
};

/*
 * Appends code that will lie at `base` to `code`. Returns how many bytes it needs after that for
 * data, which start as zeros and keep their values when the area is used again.
 */
typedef size_t code_generator(GByteArray *code, uint64_t base, void *context);

/* struct code_area, for those that the process has already. */
GArray *code_areas_find(const struct tracee *tracee, const GArray *regions);
bool code_areas_hold(const GArray *areas, uint64_t address);

/*
 * Finds or makes an area with the generator's code, within reach of a 32-bit jump from `near`
 * unless that is NULL. The generator's last call is for the address that it got.
 */
bool code_area_provide(const struct tracee *tracee, struct injection *injection, GArray *areas,
                       const struct code_range *near, code_generator *generate, void *context,
                       GError **error);
