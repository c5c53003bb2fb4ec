#include "c10_double.h"

namespace c10
{

static volatile int64_t usage, refused;

void reportMemoryUsageToProfiler(void *, int64_t size, total, total, Device)
{
    usage = size;
}

void reportOutOfMemoryToProfiler(int64_t size, total, total, Device)
{
    refused = size;
}

} // namespace c10
