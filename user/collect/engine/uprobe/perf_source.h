/* The events that BPF programs leave in the perf buffers of all CPUs, as one source. */
#pragma once

#include "base/error.h"
#include "collect/pipeline/source.h"

/* `buffer_size` is for each CPU, 0 for the default. The programs count losses in `*lost`. */
struct event_source *perf_source_new(int events_map, uint64_t buffer_size, const uint64_t *lost,
                                     GError **error);
