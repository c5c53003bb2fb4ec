/* The blocks in use on the host's heap, by type or else by size. */
#pragma once

#include "session/record.h"
#include "snapshot/model/heap.h"

/* struct contents_record, the largest first, with interned texts. Together they hold every block.
 */
GArray *contents_count(const struct heap *heap, bool sizes_are_known);
