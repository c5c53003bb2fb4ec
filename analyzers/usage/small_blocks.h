/* Heap blocks under --memory-threshold. */
#pragma once

#include "replay/catalog.h"

/* Whether the recording left them out, so that no total has them, not even as an estimate. */
static inline bool small_blocks_are_missing(const struct catalog *catalog)
{
    return catalog_info_number(catalog, INFO_THRESHOLD) > 1 &&
           !catalog_info_number(catalog, INFO_SAMPLE_INTERVAL);
}
