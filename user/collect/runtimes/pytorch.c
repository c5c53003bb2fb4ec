#include "collect/probes/probe.h"

const struct probe_list PYTORCH_PROBES = {0};
