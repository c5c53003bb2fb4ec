/* The paths of memtrace-metrics(7). */
#pragma once

#include "serve/tail.h"

/* Serves the socket `listener`, on a thread of its own, until the process ends. */
bool endpoints_serve(int listener, struct tail *tail, GError **error);
