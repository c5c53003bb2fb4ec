/* --probe: the user's own allocator, as a row. */
#pragma once

#include "base/error.h"
#include "collect/probes/probe.h"

/* The layer of a release whose spec names none. */
#define LAYER_UNSAID LAYER_COUNT

/* The probe's names are kept in `strings`. */
bool probe_spec_parse(const char *spec, GStringChunk *strings, struct probe *probe, GError **error);
