#include "../truth.h"
#include "roctx_double.h"

int main(void)
{
    MUST(roctxRangePushA("pushed") == 0);
    uint64_t first = roctxRangeStartA("first"), second = roctxRangeStartA("second");
    MUST(roctxRangePop() == 0);
    usleep(100);
    roctxRangeStop(first);
    usleep(100);
    roctxMarkA("point");
    usleep(100);
    roctxRangeStop(second);
    return 0;
}
