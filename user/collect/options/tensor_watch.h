/* --watch [START[:OUTPUT]],END[,full-content]. The Python package acts on it. */
#pragma once

#include "base/error.h"

bool tensor_watch_check(const char *text, GError **error);
