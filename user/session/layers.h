/* The names of the layers, as users type and read them. */
#pragma once

#include "abi/layer.h"
#include "base/error.h"

#define HOST_DEVICE "host"

extern const char *const LAYER_NAMES[LAYER_COUNT + 1]; /* ends in NULL */

const char *layer_name(enum layer layer);
bool layer_parse(const char *text, enum layer *layer, GError **error);
/* A comma-separated list, or "all", to a mask of 1 << layer. */
bool layers_parse(const char *text, unsigned *mask, GError **error);
char *layers_format(unsigned mask);
