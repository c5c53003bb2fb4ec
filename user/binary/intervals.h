/* Address ranges that may nest, for finding the innermost one around an address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct intervals;

struct intervals *intervals_new(void);
void intervals_free(struct intervals *intervals);

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, uint32_t value);
/* Of equal ranges, the one with the highest value is innermost. */
bool intervals_find(struct intervals *intervals, uint64_t address, uint32_t *value);
