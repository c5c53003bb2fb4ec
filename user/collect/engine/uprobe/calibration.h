/* Measures what each style of probe costs, on empty functions of memtrace's own. */
#pragma once

#include "abi/bpf_maps.h"
#include "collect/engine/uprobe/programs.h"
#include "collect/pipeline/source.h"

/* Its links stay bound to this slot. */
#define CALIBRATION_SLOT 0

struct calibration {
    const struct programs *programs;
    struct bpf_shared *shared;
    struct event_source *source;
    bool multi, uretprobes; /* what the kernel has */
    GArray *links;          /* gains those that the caller is to close */
};

/* Sets `shared->costs`. Call it on the first thread, and set the rows and settings afterwards. */
bool calibrate_probes(const struct calibration *calibration, GError **error);
