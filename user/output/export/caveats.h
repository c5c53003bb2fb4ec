/* What the reader of an export's figures must know. */
#pragma once

#include "replay/replay.h"

/* Sentences: why the session is incomplete, and which blocks of `layers` are missing or estimated.
 */
GPtrArray *caveats_list(const struct replay *replay, unsigned layers, bool is_estimated);
/* Adds only those about what --from, --to and --keep leave out. */
void caveats_add_extent(GPtrArray *caveats, const struct catalog *catalog, struct window window,
                        uint64_t session_end);
void caveats_log(const GPtrArray *caveats);
