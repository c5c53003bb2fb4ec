/* What belongs to a device's runtime or driver, and not to the program. */
#pragma once

#include "process/procfs.h"

/* By a file's name, without its folder. Such code points to every buffer that it has given out. */
bool is_device_code(const char *name);
/* A read may move such memory off its device, or act on the device. */
bool region_is_device(const struct region *region);
