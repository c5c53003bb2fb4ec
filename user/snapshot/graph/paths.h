/* The paths to one block, for a debugger. */
#pragma once

#include "snapshot/graph/marking.h"

struct block_path {
    char *text;       /* as in HOLDERS; empty if the pointer lies in a block that was not reached */
    uint64_t pointer; /* where the last pointer lies; 0 for a register or Python's own root */
};

/* struct block_path, for at most `most` of the pointers to `block`, the best first. */
GArray *paths_to_block(const struct marking *marking, uint32_t block, unsigned most);
