/* Makes libc load the time zone, and leaks a stream: fopen too ends in a jump to unnamed code. */
#include <time.h>

#include "../truth.h"

static SITE void read_clock(void)
{
    time_t now = time(NULL);
    MUST(localtime(&now));
}

static SITE void leak_stream(void)
{
    MUST(fopen("/dev/null", "r")); // NOLINT(clang-analyzer-unix.Stream): the leak is the point
}

SCENARIOS(SCENARIO(read_clock), SCENARIO(leak_stream))
