#include "collect/probes/probe.h"

const struct probe_list MARK_PROBES = {0};
