/* Allocates and releases until its input ends, and then says how much CPU time it has had. */
#include <poll.h>
#include <time.h>

#include "../truth.h"

int main(void)
{
    while (!poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0))
        for (int i = 0; i < 1000; i++)
            free(keep(malloc(2000)));
    say("cpu_ns %ld\n", clock() * (1000000000 / CLOCKS_PER_SEC));
    return 0;
}
