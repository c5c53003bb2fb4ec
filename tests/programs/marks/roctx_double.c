#include "roctx_double.h"

#include <string.h>

static volatile uint64_t letters, ranges, stopped;
static volatile int depth;

void roctxMarkA(const char *text)
{
    letters += strlen(text);
}

int roctxRangePushA(const char *text)
{
    letters += strlen(text);
    return depth++;
}

int roctxRangePop(void)
{
    return --depth;
}

uint64_t roctxRangeStartA(const char *text)
{
    letters += strlen(text);
    return ++ranges;
}

void roctxRangeStop(uint64_t id)
{
    stopped = id;
}
