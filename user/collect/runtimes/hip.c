#include "collect/probes/probe.h"

const struct probe_list HIP_PROBES = {0};
