/* The pages that the trapper has closed with mprotect(), which /proc shows as inaccessible. */
#pragma once

#include "process/tracee.h"

/* Takes `regions`, which may be NULL, and returns them as they would be without the trapper. */
GArray *trapped_pages_hide(const struct tracee *tracee, GArray *regions);
