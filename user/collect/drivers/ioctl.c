#include "collect/probes/probe.h"

const struct probe_list IOCTL_PROBES = {0};
