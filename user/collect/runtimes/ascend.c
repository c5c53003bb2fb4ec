#include "collect/probes/probe.h"

const struct probe_list ASCEND_PROBES = {0};
