/* What CUDA_INJECTION64_PATH named before memtrace set it. */
#include "../truth.h"

int InitializeInjection(void)
{
    say("earlier_tool_started 1\n");
    return 1;
}
