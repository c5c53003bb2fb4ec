#include "collect/probes/probe.h"

const struct probe_list HSA_PROBES = {0};
