// expect: growing, lost
// One request in 50 keeps its buffer.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile buffer;

int main(void)
{
    for (int request = 0; request < 290; request++) {
        buffer = memset(malloc(6 << 20), 1, 6 << 20); /* CAUSE */
        usleep(3000);
        if (request % 50 != 20)
            free(buffer);
        usleep(4000);
    }
}
