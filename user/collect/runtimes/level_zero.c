#include "collect/probes/probe.h"

const struct probe_list LEVEL_ZERO_PROBES = {0};
