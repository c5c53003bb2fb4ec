/* What the kernel counts for each process. */
#pragma once

#include "analyzers/core/analyzer.h"

struct process_memory {
    GArray *histories; /* by image; see process_peak() */
    struct tree_memory *tree;
    const struct analysis *analysis;
    uint32_t largest;               /* the image with the highest RSS; 0 if none was read */
    uint64_t peak_pss, peak_copied; /* of all processes together */
};

/* All zeros for an image with no reading. */
const struct process_memory_record *process_peak(const struct process_memory *memory,
                                                 uint32_t image);

/* What an image's anonymous memory and its heap come to. */
struct memory_level {
    uint64_t anonymous, heap_bytes, heap_blocks;
};

/*
 * For how long, up to `time`, the readings were near `level`: together, anonymous memory was at
 * most `slack` bytes below it, and the heap that much above it.
 */
uint64_t process_time_near(const struct analysis *analysis, uint32_t image,
                           struct memory_level level, uint64_t slack, uint64_t time);
