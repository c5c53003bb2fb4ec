/* pprof's format. */
#pragma once

#include "output/export/profile.h"

/* Gzipped. It can be called once for a profile. */
GBytes *pprof_encode(struct profile *profile);
