/* What the resident pages of a snapshot hold. */
#pragma once

#include "session/record.h"
#include "snapshot/model/references.h"

/*
 * Appends struct record, whose texts are interned; none without the space's `page_states`.
 * `heap` and `recorded` are sorted by address.
 */
void resident_measure(const struct heap *heap, const struct recorded_blocks *recorded,
                      GArray *records);
