#include "collect/probes/probe.h"

const struct probe_list OPENCL_PROBES = {0};
