// expect: growing, lost
// attach: 3
// The cache, which was full before the attach, allocates twenty times as much as the leak.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
enum {
    ENTRIES = 20000
};

static char *volatile cache[ENTRIES], *volatile last;

int main(void)
{
    for (long n = 0;; n++) {
        free(cache[n % ENTRIES]);
        cache[n % ENTRIES] = memset(malloc(3000), 1, 3000);
        if (n == ENTRIES) {
            puts("ready");
            fflush(stdout);
        }
        if (n > ENTRIES)
            last = memset(malloc(150), 1, 150); /* CAUSE */
        if (n > ENTRIES && n % 40 == 0)
            usleep(10000);
    }
}
