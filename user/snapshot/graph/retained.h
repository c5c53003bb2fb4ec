/*
 * What each holder retains: the blocks that it dominates. A dominator lies on every path, and so on
 * the best one. A block's dominators therefore fit in a mask with a bit for each depth, and the
 * classic data-flow solution takes time in proportion to the pointers.
 */
#pragma once

#include "snapshot/graph/holders.h"

void holders_find_retained(struct holders *holders);
