/* Says for each recorded stack what holds its blocks, and which are lost. */
#pragma once

#include "snapshot/graph/holders.h"

/* Appends the RECORD_HOLDERs, each with its main stack, and then the RECORD_HELDs. */
void held_add_records(struct holders *holders, GArray *records);
