/* A writer's tap: each record must be one that the reader takes and the replay can apply. */
#pragma once

#include "session/writer.h"

struct record_tap record_check_start(void);
void record_check_finish(struct record_tap tap);
