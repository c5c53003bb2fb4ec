/* --device: which devices are recorded. */
#pragma once

#include "base/error.h"

/* Takes "cuda", "cuda:1", "1" and "cpu", joined by commas. `*filter` is NULL for all. */
bool device_filter_parse(const char *text, char ***filter, GError **error);
bool device_filter_passes(char *const *filter, const char *device);
