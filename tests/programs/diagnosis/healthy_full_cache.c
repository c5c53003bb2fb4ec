// expect: healthy
// attach: 3
// Full before the attach. Each new entry replaces one that the recording never saw.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
enum {
    ENTRIES = 20000,
    SIZE = 2000
};

char *volatile cache[ENTRIES];

int main(void)
{
    for (long n = 0;; n++) {
        free(cache[n % ENTRIES]);
        cache[n % ENTRIES] = memset(malloc(SIZE), 1, SIZE);
        if (n == ENTRIES) {
            puts("ready");
            fflush(stdout);
        }
        if (n > ENTRIES && n % 40 == 0)
            usleep(10000);
    }
}
