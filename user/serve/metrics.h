/* The running processes' memory in Prometheus's text format. See memtrace-metrics(7). */
#pragma once

#include "serve/tail.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* No label names a process, so the number of series does not grow as processes come and go. */
GBytes *metrics_format(const struct tail_state *state);
