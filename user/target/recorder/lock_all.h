/*
 * mlockall(MCL_CURRENT) would make all of the recorder's shared memory resident, and fail if that
 * passes the limit on locked memory. So the program's own mappings are locked one by one.
 */
#pragma once

#include <stdbool.h>

/* False if nothing was done, and the real call is to give the answer. */
bool lock_all_but_channels(int flags);
