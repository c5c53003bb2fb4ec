/* The highest simultaneous sums of the processes' PSS and copy-on-write, from their readings. */
#pragma once

#include "session/record.h"

struct tree_memory;

struct tree_memory *tree_memory_new(void);
void tree_memory_free(struct tree_memory *tree);

/* May be left out for an image that began before the readings. */
void tree_memory_start(struct tree_memory *tree, const struct image_start_record *image);
/* Its PSS may repeat an old reading. `copied` is what the image has copied since it began. */
void tree_memory_update(struct tree_memory *tree, const struct process_memory_record *memory,
                        uint64_t copied);
void tree_memory_end(struct tree_memory *tree, uint32_t image);

uint64_t tree_memory_peak_pss(const struct tree_memory *tree);
uint64_t tree_memory_peak_copied(const struct tree_memory *tree);
