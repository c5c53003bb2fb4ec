/* --watch [START[:OUTPUT]],END[,full-content]. The Python package acts on it. */
#pragma once

#include "base/error.h"

bool watch_spec_check(const char *text, GError **error);
