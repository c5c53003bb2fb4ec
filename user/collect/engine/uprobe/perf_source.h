/* The events that BPF programs leave in the perf buffers of all CPUs, as one source. */
#pragma once

#include "abi/bpf_maps.h"
#include "base/error.h"
#include "collect/pipeline/source.h"

/* `buffer_size` is for each CPU, 0 for the default. */
struct event_source *perf_source_new(int events_map, uint64_t buffer_size,
                                     struct bpf_shared *shared, GError **error);
