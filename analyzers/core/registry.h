/* Runs every analyzer over one replay. */
#pragma once

#include "analyzers/core/options.h"
#include "replay/replay.h"

struct analyzers;

/* Before the first record is fed. The options must outlast the analyzers. */
struct analyzers *analyzers_start(struct replay *replay, const struct analysis_options *options);
void analyzers_free(struct analyzers *analyzers);
DEFINE_OWNED(analyzers, analyzers_free)

/* After the last record, and only once: the report's tables, in order. Unref it. */
GPtrArray *analyzers_finish(struct analyzers *analyzers);
