/* Says for each recorded stack what holds its blocks. */
#pragma once

#include "snapshot/graph/holders.h"
#include "snapshot/graph/losses.h"

/* Appends the RECORD_HOLDERs, each with its main stack, and the RECORD_HELDs of what is not lost.
 */
void held_add_records(struct holders *holders, const struct losses *losses, GArray *records);
