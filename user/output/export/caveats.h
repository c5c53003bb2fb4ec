/* What the reader of an export's figures must know. */
#pragma once

#include "replay/replay.h"

/* Sentences: that the session is incomplete and why, and which blocks of `layers` it leaves out. */
GPtrArray *caveats_list(const struct replay *replay, unsigned layers);
void caveats_log(const GPtrArray *caveats);
