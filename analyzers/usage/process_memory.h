/* What the kernel counts for each process, and what its rise can be attributed to. */
#pragma once

#include "analyzers/core/analyzer.h"

/* A smaller rise is not worth a finding. */
#define MIN_RSS_GROWTH MIB

enum rss_cause {
    RSS_LIVE_BLOCKS,
    RSS_ALLOCATOR,
    RSS_MAPPINGS,
    RSS_FILES,
    RSS_UNEXPLAINED,
    RSS_CAUSES,
};

/* From an image's first reading to its highest, or to its last. */
struct rss_growth {
    uint32_t image;
    bool is_at_end;
    uint64_t bytes, causes[RSS_CAUSES], copied;
};

struct process_memory {
    GArray *histories; /* by image; see process_peak() */
    struct tree_memory *tree;
    const struct analysis *analysis;
    uint32_t largest;                    /* the image with the highest RSS; 0 if none was read */
    struct rss_growth main_growth;       /* the one that tells most */
    uint64_t largest_causes[RSS_CAUSES]; /* each over all growths */
    uint64_t peak_pss, peak_copied;      /* of all processes together */
};

/* All zeros for an image with no reading. */
const struct process_memory_record *process_peak(const struct process_memory *memory,
                                                 uint32_t image);
