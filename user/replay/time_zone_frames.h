/*
 * glibc's localtime and gmtime end in a jump to __tz_convert, which loads the time zone. Without
 * debug symbols no frame of that stack has a name, so the built-in suppressions would miss it.
 */
#pragma once

#include "replay/catalog.h"

/* Names the frames in __tz_convert, if the build of glibc that ran is on this machine. */
void time_zone_frames_name(struct catalog *catalog);
