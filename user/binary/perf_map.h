/*
 * The names that a JIT compiler writes to /tmp/perf-PID.map, in lines of "START SIZE NAME". The
 * text is the traced program's, and is not trusted.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "base/source_location.h"

struct generated_frame {
    uint64_t address;
    uint32_t id;
    char *name; /* as the map has it; or NULL */
};

/* Sorts `frames`, and gives each the name of the last line that covers it, as code is replaced. */
void perf_map_name_frames(FILE *map, GArray *frames);
/* V8's names have a file and the function's first line. Clear it with source_location_clear(). */
struct source_location perf_map_location(const char *name);
