/* Which of a site's bytes are the program's memory, rather than address space or an allocator's. */
#pragma once

#include "analyzers/core/analyzer.h"

/* The share of its bytes that had been touched, from 0 to 1. It is 1 where none was measured. */
double site_touched_share(const struct analysis *analysis, uint32_t site);
/* Whether it made the mappings from which an allocator serves blocks. */
bool site_serves_allocator(const struct analysis *analysis, uint32_t site);
