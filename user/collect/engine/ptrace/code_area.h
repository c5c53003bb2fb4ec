/* Adds executable memory to a process, or finds what an earlier run added. */
#pragma once

#include "abi/control.h"
#include "process/code_areas.h"
#include "process/injection.h"

/*
 * Appends code that will lie at `base` to `code`. Returns how many bytes it needs after that for
 * data, which start as zeros and keep their values when the area is used again.
 */
typedef size_t code_generator(GByteArray *code, uint64_t base, void *context);

/*
 * Finds or makes an area with the generator's code, within reach of a jump from all of `near`
 * unless that is NULL. It is taken from `spare` if that will do. The generator's last call is for
 * the address that it got.
 */
bool code_area_provide(const struct tracee *tracee, struct injection *injection, GArray *areas,
                       struct code_area *spare, const struct address_span *near,
                       code_generator *generate, void *context, GError **error);
