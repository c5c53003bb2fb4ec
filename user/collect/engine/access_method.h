/* How this machine would trace loads and stores on the host. */
#pragma once

#include "base/error.h"

/* In words; or NULL if it cannot. */
const char *trapper_describe_method(GError **error);
