#pragma once

#include "base/error.h"

/* For a report that was asked for MARK LEAKS. Fails, with the cause, if the marks were lacking. */
bool mark_leaks_check(const GPtrArray *tables, GError **error);
