/* Runs every analyzer over one replay. */
#pragma once

#include "replay/replay.h"
#include "replay/suppressions.h"

struct analysis_options {
    uint64_t cutoff;
    GPtrArray *skipped_frames;         /* of GRegex; or NULL */
    struct suppressions *suppressions; /* or NULL */
};

struct analyzers;

/* Before the first record is fed. */
struct analyzers *analyzers_start(struct replay *replay);
void analyzers_free(struct analyzers *analyzers);
DEFINE_OWNED(analyzers, analyzers_free)

/* After the last record, and only once: the report's tables, in order. Unref it. */
GPtrArray *analyzers_finish(struct analyzers *analyzers, const struct analysis_options *options);
