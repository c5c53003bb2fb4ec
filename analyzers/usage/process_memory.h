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
/*
 * For how long, up to `time`, at least `bytes` of the image's anonymous memory had been in no
 * recorded block or mapping.
 */
uint64_t process_spare_time(const struct analysis *analysis, uint32_t image, uint64_t bytes,
                            uint64_t time);
